import contextlib
import shutil
import socket
import ssl
import subprocess
from types import SimpleNamespace

import pytest

from tests.network.servers import Internet, Proxy, Server, Site, proxy_threads, wait_until


@pytest.fixture(autouse=True)
def internet(monkeypatch):
    return Internet(monkeypatch)


@pytest.fixture
def closing():
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))
    wait_until(lambda: not proxy_threads())


@pytest.fixture
def proxy(closing):
    return lambda *allow, **options: closing(Proxy(*allow, **options))


@pytest.fixture
def listen(closing):
    """Start a server that calls a function with each connection."""
    return lambda talk, tls=None: closing(Server(lambda sock, *_: talk(sock), tls))


@pytest.fixture
def site(closing, outside):
    server = closing(Server(Site))
    server.folder = outside
    return server


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test"
    )
    names = "subjectAltName=DNS:a.test,DNS:proxy.test"
    subprocess.run([*command.split(), "-addext", names], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert", folder / "key")
    return SimpleNamespace(path=str(folder / "cert"), context=context)


@pytest.fixture
def tls_site(closing, outside, certificate):
    server = closing(Server(Site, certificate.context))
    server.folder = outside
    return server


@pytest.fixture
def dead_port(closing):
    sock = closing(socket.socket())
    sock.bind(("127.0.0.1", 0))
    return sock.getsockname()[1]
