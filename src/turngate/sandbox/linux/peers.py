"""Which peers a command may reach: the session's own, and what was granted. All else is noted and refused."""

import errno
import os
import stat
from _socket import AF_INET, AF_UNIX, IPPROTO_UDP, inet_ntop
from _struct import pack, unpack_from

from turngate.policy import operations
from turngate.sandbox.linux import kernel, socket_table
from turngate.sandbox.linux.marks import Marks, proxy_client
from turngate.sandbox.linux.witness import Witness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NAME_SERVICE_PORT = 53
_STAND_IN_ADDRESSES = ("198.18.", "198.19.")
# Connecting a UDP socket sends nothing. Programs do it to these ports to learn their own address.
_ROUTE_PROBE_PORTS = (0, 1, 9, 80, 443, 65535)


class Endpoint:
    def __init__(self, address: bytes) -> None:
        family = unpack_from("H", address)[0]
        host = inet_ntop(family, address[4:8] if family == AF_INET else address[8:24]).removeprefix("::ffff:")
        self.host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.port: int = unpack_from("!H", address, 2)[0]
        self.is_loopback = self.host.startswith("127.") or self.host == "::1"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Peers:
    def __init__(self, witness: Witness, marks: Marks, proxy_port: int | None, *, has_own_network: bool) -> None:
        """With no proxy, the network is open."""
        self.proxy_port = proxy_port
        self.has_own_network = has_own_network
        self._notes = witness.notes
        self._marks = marks
        self._root = os.open("/", os.O_PATH)
        self.begin({"sockets": (), "endpoints": (), "ports": ()})

    def begin(self, request: dict[str, Any]) -> None:
        self._granted_sockets: tuple[str, ...] = request["sockets"]
        self._endpoints: tuple[tuple[str | None, int | None], ...] = request["endpoints"]
        self._own_ports = {self.proxy_port, NAME_SERVICE_PORT, *request["ports"]} if self.has_own_network else set()

    def note_proxy_client(self, host: str, port: int) -> None:
        self._marks.add("client", proxy_client(self.proxy_port, host, port))

    def note_bound(self, socket_inode: int, port: int | None) -> None:
        if not self.has_own_network:
            self._marks.add("socket", socket_inode)
        elif port:
            self._own_ports.add(port)
        # A command that waits for its own server to come up was not after the host's.
        for host in ("127.0.0.1", "[::1]") if port else ():
            self._notes.withdraw(operations.TCP, f"{host}:{port}")

    def open_socket_file(self, path: str) -> int:
        """The very file that was checked, to be reached by its descriptor whatever happens to its name."""
        try:
            target = kernel.open_beneath(self._root, path)
        except OSError:
            self._notes.add(operations.UNIX_SOCKET, path, unless_there=path)
            raise
        is_socket = stat.S_ISSOCK(os.fstat(target).st_mode)
        if is_socket and (path in self._granted_sockets or self._are_own(socket_table.bound_to_file(target))):
            return target
        os.close(target)
        self._notes.add(operations.UNIX_SOCKET, path)
        # What a stale socket gives too, which is how a server finds that it may take the name.
        raise OSError(errno.ECONNREFUSED, "not the session's")

    def check_abstract_name(self, name: bytes) -> None:
        if not (self.has_own_network or self._are_own(socket_table.bound_to_abstract_name(name))):
            raise OSError(errno.ECONNREFUSED, "not the session's")

    def is_surely_own(self, endpoint: Endpoint) -> bool:
        return self.proxy_port is None or (endpoint.is_loopback and endpoint.port in self._own_ports)

    def needs_tunnel(self, endpoint: Endpoint) -> bool:
        """For a TCP connection. This only routes: the proxy applies the policy, as a command can ask it directly."""
        host, port = endpoint.host, endpoint.port
        # In a container's network, the packet filter takes port 53 to a resolver, whoever listens on it.
        may_be_own = endpoint.is_loopback and (self.has_own_network or port != NAME_SERVICE_PORT)
        if may_be_own and self._are_own(socket_table.listening_on(port)):
            self._own_ports.update([port] if self.has_own_network else [])
            return False
        names = (host,) if endpoint.is_loopback else (host, None)
        if host.startswith(_STAND_IN_ADDRESSES) or any(n in names and p in (port, None) for n, p in self._endpoints):
            return True
        if port:
            self._notes.add(operations.TCP, str(endpoint))
        raise OSError(errno.ECONNREFUSED if endpoint.is_loopback else errno.ENETUNREACH, "not allowed")

    def check_datagram(self, endpoint: Endpoint, *, is_connect: bool) -> None:
        if endpoint.is_loopback and self.has_own_network:
            return
        # `getaddrinfo` connects to each address that it found, at the service's port, to put them in order.
        is_probe = is_connect and (
            endpoint.port in _ROUTE_PROBE_PORTS
            or (endpoint.is_loopback and not socket_table.listening_on(endpoint.port, IPPROTO_UDP))
        )
        if not (is_probe or endpoint.host.startswith(_STAND_IN_ADDRESSES)):
            self._notes.add(operations.UDP, str(endpoint))
        raise OSError(errno.ENETUNREACH, "not allowed")

    def has_own_datagram_socket(self, endpoint: Endpoint) -> bool:
        return endpoint.is_loopback and self._are_own(socket_table.listening_on(endpoint.port, IPPROTO_UDP))

    def check_port_is_free(self, port: int, protocol: int) -> None:
        """With SO_REUSEPORT or SO_REUSEADDR, the kernel would hand a second socket what was meant for the host's."""
        if port and (users := socket_table.listening_on(port, protocol)) and not self._are_own(users):
            raise OSError(errno.EADDRINUSE, "the host uses this port")

    def note_dual_stack(self, socket_inode: int) -> None:
        self._marks.add("dual-stack", socket_inode)

    def is_dual_stack(self, port: int) -> bool:
        return any(self._marks.has("dual-stack", one) for one in socket_table.listening_on(port))

    def _are_own(self, sockets: list[int]) -> bool:
        return bool(sockets) and (self.has_own_network or all(self._marks.has("socket", one) for one in sockets))


def unix_address(path: str) -> bytes:
    return pack("H", AF_UNIX) + os.fsencode(path) + b"\0"
