"""From a destination to a connected socket: admit it, then connect to what was admitted."""

import errno
import os
import select
import socket
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from turngate.policy.hosts import join_endpoint
from turngate.sandbox.proxy.admission import Admission, Destination, resolve
from turngate.sandbox.proxy.link import Link
from turngate.sandbox.proxy.names import NameTable

if TYPE_CHECKING:
    from turngate.sandbox.proxy.upstream import Upstream

CONNECT_SECONDS = 30.0

_NEXT_ADDRESS_SECONDS = 0.25
_UPSTREAM_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


class Remote(NamedTuple):
    sock: socket.socket
    forwarder: Upstream | None = None
    """Set when the socket leads to an HTTP proxy that takes whole requests, not to the destination."""
    authority: str = ""
    """The `host:port` that such requests must name."""


class Dialer:
    def __init__(self, admission: Admission, environment: Mapping[str, str], names: NameTable) -> None:
        self._admission = admission
        self._names = names
        self._variables = {
            name: environment.get(name, environment.get(name.upper(), "")).strip()
            for name in (*_UPSTREAM_VARIABLES, "no_proxy")
        }
        self._known_upstream_only: set[str] = set()

    def dial(self, link: Link, destination: Destination) -> Remote:
        """Raises Refused for what policy stops, and OSError for what is merely out of reach."""
        destination = destination._replace(host=self._names.name_for(destination.host) or destination.host)
        host, port, protocol = destination
        addresses, all_passed = self._admission.admit(destination, self._resolve)
        upstream = self._upstream_for(destination, addresses)
        if upstream is None:
            return Remote(_connect(link, addresses, port))
        if not addresses and len(self._known_upstream_only) < 1024:
            self._known_upstream_only.add(host)
        # Proxies filter by name, so they get the name, unless it could lead them to an address that did not pass.
        target = host if all_passed else addresses[0]
        try:
            sock = upstream.secure(link, _connect(link, resolve(upstream.host), upstream.port))
            if protocol == "http" and upstream.takes_requests:
                return Remote(sock, upstream, join_endpoint(target, None if port == 80 else port))
            upstream.open_tunnel(sock, target, port)
        except OSError as error:
            raise ConnectionError(f"upstream proxy {upstream.host}: {error.strerror or error}") from error
        return Remote(sock)

    def _resolve(self, name: str) -> list[str]:
        # Where only the proxy can resolve outside names, each failed look-up here may take seconds.
        return [] if name in self._known_upstream_only else resolve(name)

    def _upstream_for(self, destination: Destination, addresses: list[str]) -> Upstream | None:
        if not any(self._variables[name] for name in _UPSTREAM_VARIABLES):
            return None
        from turngate.sandbox.proxy.upstream import choose_upstream

        return choose_upstream(self._variables, destination, addresses)


def _connect(link: Link, addresses: list[str], port: int) -> socket.socket:
    """The first address to answer. Each gets a short head start, so a dead IPv6 route costs little (RFC 8305)."""
    failure: OSError = ConnectionError("the name does not resolve")
    untried = addresses[::-1]
    trying: dict[int, socket.socket] = {}
    deadline = time.monotonic() + CONNECT_SECONDS
    try:
        while untried or trying:
            try:
                if untried:
                    sock = _start_connecting(link, untried.pop(), port)
                    trying[sock.fileno()] = sock
                winner = _next_connected(
                    link, trying, _NEXT_ADDRESS_SECONDS if untried else deadline - time.monotonic()
                )
            except OSError as error:
                # "Refused" from one family says more than "unreachable" from the other.
                failure = failure if isinstance(failure, ConnectionRefusedError) else error
                continue
            if winner is not None:
                return winner
            if not untried and time.monotonic() >= deadline:
                raise TimeoutError("the connection timed out")
        raise failure
    finally:
        for sock in trying.values():
            link.release(sock)


def _start_connecting(link: Link, address: str, port: int) -> socket.socket:
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    link.adopt(sock)
    sock.setblocking(False)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    code = sock.connect_ex((address, port))
    if code not in (0, errno.EINPROGRESS):
        link.release(sock)
        raise OSError(code, os.strerror(code))
    return sock


def _next_connected(link: Link, trying: dict[int, socket.socket], seconds: float) -> socket.socket | None:
    """Take the next socket that settles out of `trying`, and raise if it failed."""
    poll = select.poll()
    for descriptor in trying:
        poll.register(descriptor, select.POLLOUT)
    settled = poll.poll(max(seconds, 0) * 1000)
    if not settled:
        return None
    sock = trying.pop(settled[0][0])
    code = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
    if code:
        link.release(sock)
        raise OSError(code, os.strerror(code))
    return sock
