"""The same requests and the same expectations, for turngate and for the real `codex app-server`."""

import subprocess

import pytest

from tests.server import exec_cases
from tests.server.client import isolated
from tests.support import needs


@pytest.fixture(params=["turngate", pytest.param("codex", marks=needs("codex", "unshare", "ip"))])
def server(request, start):
    if request.param == "turngate":
        return start(ready=False)
    return start(command=isolated("codex", "app-server"), ready=False, stderr=subprocess.DEVNULL)


def test_results_and_error_codes(server, workspace, outside):
    server.initialize()
    exec_cases.check_single_requests(server, workspace, outside)


def test_write_resize_terminate_and_deltas(server):
    server.initialize()
    exec_cases.check_steering(server)


def test_the_handshake_and_other_methods(server):
    exec_cases.check_error_codes(server)
