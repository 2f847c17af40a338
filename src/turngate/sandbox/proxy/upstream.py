"""The host's own proxy: which one a destination goes through, and how to ask it for a tunnel."""

import base64
import socket
import time
from collections.abc import Callable, Mapping
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

import h11

from turngate.policy.hosts import is_address, join_endpoint, normal_host, split_endpoint
from turngate.sandbox.proxy import socks
from turngate.sandbox.proxy.admission import Destination
from turngate.sandbox.proxy.link import HANDSHAKE_SECONDS, Link, receive_before

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class Upstream(NamedTuple):
    scheme: str
    host: str
    port: int
    login: tuple[bytes, bytes] | None

    @property
    def takes_requests(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(b":".join(self.login)))] if self.login else []

    def secure(self, link: Link, sock: socket.socket) -> socket.socket:
        if self.scheme != "https":
            return sock
        from turngate.sandbox.proxy.tls import start_tls

        return start_tls(link, sock, self.host)

    def open_tunnel(self, sock: socket.socket, host: str, port: int) -> None:
        deadline = time.monotonic() + HANDSHAKE_SECONDS

        def read(count: int) -> bytes:
            # Never a byte more, since what follows the handshake belongs to the client.
            data = b""
            while len(data) < count:
                more = receive_before(deadline, sock, count - len(data))
                if not more:
                    raise ConnectionError("it closed the connection")
                data += more
            return data

        sock.settimeout(HANDSHAKE_SECONDS)
        if self.takes_requests:
            self._request_tunnel(read, sock.sendall, join_endpoint(host, port).encode())
        else:
            socks.request_tunnel(read, sock.sendall, host, port, self.login)

    def _request_tunnel(self, read: Callable[[int], bytes], send: Callable[[bytes], None], authority: bytes) -> None:
        connection = h11.Connection(h11.CLIENT)
        request = h11.Request(method="CONNECT", target=authority, headers=[(b"Host", authority), *self.headers])
        send(connection.send(request) + connection.send(h11.EndOfMessage()))
        try:
            while not isinstance(event := connection.next_event(), h11.Response):
                if event is h11.NEED_DATA:
                    connection.receive_data(read(1))
        except h11.ProtocolError:
            raise ConnectionError("its reply is not HTTP") from None
        if event.status_code >= 300:
            raise ConnectionError(f"it answered {event.status_code}")


def choose_upstream(variables: Mapping[str, str], destination: Destination, addresses: list[str]) -> Upstream | None:
    """None means directly. `variables` has the four proxy variables, in lower case."""
    name = next((name for name in _variables_for(destination) if variables[name]), None)
    # To a proxy elsewhere, loopback would mean its own.
    on_this_machine = any(ip_address(each).is_loopback or ip_address(each).is_unspecified for each in addresses)
    exemptions = variables["no_proxy"].replace(",", " ").split()
    if name is None or on_this_machine or any(_exempts(entry, destination, addresses) for entry in exemptions):
        return None
    try:
        return _read_url(variables[name])
    except ValueError, KeyError:
        # Not the value: it may hold a password, and the command reads this message.
        raise ConnectionError(f"the host's {name} is not an http, https, socks5 or socks5h URL") from None


def _variables_for(destination: Destination) -> tuple[str, ...]:
    if destination.protocol == "http":
        return "http_proxy", "all_proxy"
    if destination.protocol == "tcp" and destination.port not in (80, 443):
        return ("all_proxy",)  # A database or ssh client would not have used a web proxy outside the sandbox.
    if destination.protocol == "socks5_tcp":
        return "all_proxy", "https_proxy"
    return ("http_proxy", "https_proxy", "all_proxy")[destination.port != 80 :]


def _read_url(text: str) -> Upstream:
    url = urlsplit(text if "://" in text else f"http://{text}")
    default_port = _DEFAULT_PORTS[url.scheme]
    login = (unquote_to_bytes(url.username), unquote_to_bytes(url.password or "")) if url.username else None
    return Upstream(url.scheme, normal_host(url.hostname or ""), url.port or default_port, login)


def _exempts(entry: str, destination: Destination, addresses: list[str]) -> bool:
    """Whether an entry of NO_PROXY covers a destination: `*`, a domain and all below it, an address, or a range."""
    if entry == "*":
        return True
    try:
        if "/" in entry:
            return any(ip_address(address) in ip_network(entry, strict=False) for address in addresses)
        host, port = split_endpoint(entry.lstrip("*."))
    except ValueError:
        return False
    if port not in (None, destination.port):
        return False
    return host in addresses if is_address(host) else f".{destination.host}".endswith(f".{host}")
