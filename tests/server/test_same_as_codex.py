"""The same requests and the same expectations, for turngate and for the real `codex app-server`."""

import os
import subprocess

import pytest

from tests.server import exec_cases
from tests.server.isolation import isolated
from tests.support import needs


@pytest.fixture(params=["turngate", pytest.param("codex", marks=needs("codex"))])
def server(request, start):
    if request.param == "turngate":
        return start(ready=False)
    mounting = isolated("unshare", "--map-root-user", "--mount", "true")
    if subprocess.run(mounting, capture_output=True, check=False).returncode:
        pytest.skip("Codex's sandbox needs to mount in a user namespace")
    return start(command=isolated("codex", "app-server"), ready=False, stderr=subprocess.DEVNULL)


def test_a_peer_runs_as_its_user_with_only_a_loopback():
    script = "id -u; id -g; ip route; ip -brief link show up | cut -d ' ' -f 1"
    said = subprocess.run(isolated("sh", "-c", script), capture_output=True, text=True, check=True).stdout
    assert said.split() == [str(os.getuid()), str(os.getgid()), "lo"]


def test_results_and_error_codes(server, workspace, outside):
    server.initialize()
    exec_cases.check_single_requests(server, workspace, outside)


def test_write_resize_terminate_and_deltas(server):
    server.initialize()
    exec_cases.check_steering(server)


def test_the_handshake_and_other_methods(server):
    exec_cases.check_error_codes(server)
