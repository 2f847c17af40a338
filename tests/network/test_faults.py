"""The proxy breaks under a running command, and is pushed to its limits under a cap on memory and time."""

import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.network.servers import read_all, read_until, wait_until
from tests.support import needs
from turngate import Session
from turngate.sandbox.proxy import gateway, relay


class Download:
    """A server that sends half of a file, and a byte more when told to."""

    def __init__(self):
        self.go_on = threading.Event()

    def __call__(self, sock):
        read_until(sock, b"\r\n\r\n")
        sock.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf")
        self.go_on.wait(20)
        sock.sendall(b".")
        read_all(sock)


def crash_its_thread(_links, patch):
    def advance(_):
        raise MemoryError

    patch.setattr(relay.Flow, "advance", advance)


def cut_both_sockets(links, _patch):
    links[0].interrupt()


def cut_the_servers_socket(links, _patch):
    [remote] = links[0]._sockets - {links[0].client}
    remote.shutdown(socket.SHUT_RDWR)


@needs("curl")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("way", ["", "--proxytunnel", '--proxy "$FTP_PROXY"', "--noproxy '*'"])
@pytest.mark.parametrize("fault", [crash_its_thread, cut_both_sockets, cut_the_servers_socket])
def test_a_transfer_that_breaks_fails_and_opens_nothing(workspace, listen, site, internet, monkeypatch, way, fault):
    links, download, real_link = [], Download(), gateway.Link
    monkeypatch.setattr(gateway, "Link", lambda sock: links.append(real_link(sock)) or links[-1])
    curl, got = f"curl -fsSN {way}", workspace / "got"
    script = f"{curl} -o got http://a.test:{listen(download).port}/; echo $?; {curl} http://b.test:{site.port}/"
    with Session(workspace, allow_hosts=["a.test"]) as session, ThreadPoolExecutor() as pool:
        running = pool.submit(session.shell, script, timeout_ms=30_000)
        wait_until(lambda: got.exists() and got.read_text() == "half")
        with monkeypatch.context() as patch:
            fault(links, patch)
            download.go_on.set()
            wait_until(lambda: not links[0]._sockets)
        result = running.result()
        assert result.stdout in ("18\n", "56\n"), "curl's codes for a transfer that was cut short or reset"
        assert (result.status, [denial.network_context.host for denial in result.denials]) == ("denied", ["b.test"])
        assert (site.connections, "b.test" in internet.lookups) == (0, False)
        assert session.shell(f"{curl} http://a.test:{site.port}/").stdout == "hello"


@needs("curl")
def test_with_no_thread_to_serve_it_a_connection_is_reset(workspace, site, monkeypatch):
    real_start = threading.Thread.start

    def start(thread):
        if threading.current_thread().name == "turngate-proxy":
            raise RuntimeError("can't start new thread")
        real_start(thread)

    fetch = f"curl -fsS http://a.test:{site.port}/"
    with Session(workspace, allow_hosts=["a.test"]) as session:
        with monkeypatch.context() as patch:
            patch.setattr(threading.Thread, "start", start)
            result = session.shell(fetch, timeout_ms=30_000)
        assert (result.status, result.exit_code in (7, 55, 56), site.connections) == ("completed", True, 0)
        assert session.shell(fetch).stdout == "hello"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_floods_are_served_under_a_cap_on_memory_and_time():
    command, root = [sys.executable, "-m", "tests.network.floods"], Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, env={"MALLOC_ARENA_MAX": "1"}, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == {
        "endless head": ["431"],
        "many fields": ["431"],
        "longest head": ["200"],
        "many trailers": ["400"],
        "endless chunk size": ["400"],
        "many fields in the response": ["502"],
        "afterwards": ["200"],
    }
