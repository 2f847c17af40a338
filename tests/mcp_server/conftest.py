import os
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

pytest.importorskip("mcp")

from tests.mcp_server.support import Wire


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["legacy", "auto"], ids=["handshake", "2026-07-28"])
def mode(request):
    return request.param


@pytest.fixture
def wire(workspace):
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(closing(Wire(workspace, *flags, **options)))


@pytest.fixture
def marker():
    """A number of seconds to sleep that no other process has on its command line."""
    return f"600.{int.from_bytes(os.urandom(6))}"


class _Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits += 1
        self.send_response(200)
        self.send_header("Content-Length", "5")
        self.end_headers()
        self.wfile.write(b"hello")

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    """A server on the host's loopback, which the sandbox reaches through its proxy alone."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Site) as server:
        server.visits = 0
        server.fetch = f"curl -fsS --noproxy '' http://127.0.0.1:{server.server_port}/"
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
