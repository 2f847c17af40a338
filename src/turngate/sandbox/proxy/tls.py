"""TLS towards an `https://` upstream proxy, or for a client that leaves TLS to its proxy."""

import errno
import socket
import ssl
from collections.abc import Callable
from functools import cache
from typing import Any

from turngate.sandbox.proxy.link import HANDSHAKE_SECONDS, Link


class _RelaySocket(ssl.SSLSocket):
    """Fails as a plain socket does, so that the relay need not know of TLS."""

    def recv(self, *arguments: Any) -> bytes:
        return _plainly(lambda: ssl.SSLSocket.recv(self, *arguments))

    def send(self, *arguments: Any) -> int:
        return _plainly(lambda: ssl.SSLSocket.send(self, *arguments))


def _plainly[Result](operation: Callable[[], Result]) -> Result:
    try:
        return operation()
    except ssl.SSLWantReadError, ssl.SSLWantWriteError:
        raise BlockingIOError(errno.EAGAIN, "not ready") from None
    except ssl.SSLEOFError, ssl.SSLZeroReturnError:
        raise BrokenPipeError(errno.EPIPE, "the peer has closed") from None


@cache
def _context(file: str | None, folder: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=file, capath=folder)
    context.sslsocket_class = _RelaySocket
    return context


def start_tls(link: Link, sock: socket.socket, host: str) -> socket.socket:
    """Verifies the peer against the host's trusted certificates."""
    if isinstance(sock, ssl.SSLSocket):
        raise ConnectionError("behind an https:// upstream proxy, a client must use CONNECT for https:// addresses")
    trusted = ssl.get_default_verify_paths()
    context = _context(trusted.cafile, trusted.capath)
    secured = context.wrap_socket(sock, server_hostname=host, do_handshake_on_connect=False)
    link.release(sock)
    link.adopt(secured)
    secured.settimeout(HANDSHAKE_SECONDS)
    secured.do_handshake()
    return secured
