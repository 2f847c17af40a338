"""The listener's handlers for calls that bind a socket or name its peer."""

from __future__ import annotations

import errno
import os
import select
import stat
from _socket import (
    AF_INET,
    AF_INET6,
    AF_UNIX,
    IPPROTO_IPV6,
    IPV6_V6ONLY,
    MSG_NOSIGNAL,
    SO_ERROR,
    SOCK_STREAM,
    SOL_SOCKET,
    inet_ntop,
    socket,
)
from _struct import pack, unpack_from
from _thread import start_new_thread

from turngate.policy import operations
from turngate.policy.paths import name_of
from turngate.sandbox.linux import kernel, socket_table
from turngate.sandbox.linux.delegate import Delegate, Opened
from turngate.sandbox.linux.file_guard import PERFORM, FileGuard
from turngate.sandbox.linux.witness import ANSWERED, Witness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_LONGEST_ADDRESS = 128
_LARGEST_DATAGRAM = 1 << 22
_STAND_IN_ADDRESSES = ("198.18.", "198.19.")
# Connecting a UDP socket sends nothing. Programs do it to these ports to learn their own address.
_ROUTE_PROBE_PORTS = (0, 1, 9, 80, 443, 65535)


class SocketCalls:
    def __init__(self, witness: Witness, guard: FileGuard, delegate: Delegate, proxy_port: int | None) -> None:
        """With no proxy, the cell is in the host's network."""
        self._witness = witness
        self._caller = witness.caller
        self._notes = witness.notes
        self._guard = guard
        self._delegate = delegate
        self._proxy_port = proxy_port
        self._root = os.open("/", os.O_PATH)
        self.begin({"sockets": (), "endpoints": (), "ports": ()})
        witness.handlers |= {"connect": self.connect, "bind": self.bind, "sendto": self.send_to}

    def begin(self, request: dict[str, Any]) -> None:
        self._granted_sockets: tuple[str, ...] = request["sockets"]
        self._endpoints: tuple[tuple[str | None, int | None], ...] = request["endpoints"]
        self._bound_here: set[str] = set()
        self._own_ports = {self._proxy_port, 53, *request["ports"]}

    def bind(self, descriptor: int, address: int, size: int, *_: int) -> int | None:
        family, raw = self._address(address, size)
        if family in (AF_INET, AF_INET6):
            # A command that waits for its own server to come up was not after the host's.
            self._own_ports.add(port := unpack_from("!H", raw, 2)[0])
            self._notes.withdraw(operations.TCP, f"127.0.0.1:{port}")
            self._notes.withdraw(operations.TCP, f"[::1]:{port}")
        if not (path := self._socket_path(family, raw, follow=False)):
            return None
        try:
            verdict = self._guard.judge(operations.CREATE, path)
        except FileExistsError:
            raise OSError(errno.EADDRINUSE, "the name is taken") from None
        if verdict != PERFORM:
            if not os.path.lexists(path):
                self._bound_here.add(path)
            return None
        with Opened(self._caller.take_descriptor(descriptor)) as theirs, self._delegate.folder_of(path) as folder:
            own = _unix_address(f"/proc/self/fd/{folder}/{name_of(path)}")
            return kernel.call("bind", theirs, own, len(own))

    def connect(self, descriptor: int, address: int, size: int, *_: int) -> int | None:
        family, raw = self._address(address, size)
        if family in (AF_INET, AF_INET6):
            return self._reach_address(descriptor, family, raw, is_connect=True)
        return self._reach_socket(
            descriptor, family, raw, lambda theirs, to: kernel.call("connect", theirs, to, len(to))
        )

    def send_to(self, descriptor: int, data: int, length: int, flags: int, address: int, size: int) -> int | None:
        if not address:
            return None
        family, raw = self._address(address, size)
        if family in (AF_INET, AF_INET6):
            return self._reach_address(descriptor, family, raw, is_connect=False)
        if family != AF_UNIX or length > _LARGEST_DATAGRAM:
            return None
        message = self._caller.memory(data, length)

        def send(theirs: int, to: bytes) -> int:
            return kernel.call("sendto", theirs, message, length, flags | MSG_NOSIGNAL, to, len(to))

        return self._reach_socket(descriptor, family, raw, send)

    def _reach_socket(self, descriptor: int, family: int, raw: bytes, act: Callable[[int, bytes], int]) -> int | None:
        """Landlock lets a cell reach only its own sockets. Its session's others, and granted ones, are reached here."""
        if not (path := self._socket_path(family, raw, follow=True)) or path in self._bound_here:
            return None
        try:
            target = kernel.open_beneath(self._root, path)
        except OSError:
            self._notes.add(operations.UNIX_SOCKET, path, unless_there=path)
            return None
        try:
            is_socket = stat.S_ISSOCK(os.fstat(target).st_mode)
            own = is_socket and self._proxy_port is not None and socket_table.is_own_unix_socket(target)
            if not (own or (is_socket and path in self._granted_sockets)):
                self._notes.add(operations.UNIX_SOCKET, path)
                return None
            theirs, pinned = self._caller.take_descriptor(descriptor), os.dup(target)
        finally:
            os.close(target)
        return self._in_background(lambda: act(theirs, _unix_address(f"/proc/self/fd/{pinned}")), theirs, pinned)

    def _reach_address(self, descriptor: int, family: int, raw: bytes, *, is_connect: bool) -> int | None:
        if self._proxy_port is None:
            return None
        port = unpack_from("!H", raw, 2)[0]
        host = inet_ntop(family, raw[4:8] if family == AF_INET else raw[8:24]).removeprefix("::ffff:")
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        is_loopback = host.startswith("127.") or host == "::1"
        if is_loopback and (port in self._own_ports or not is_connect):
            return None
        theirs = socket(fileno=self._caller.take_descriptor(descriptor))
        target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        try:
            if theirs.type != SOCK_STREAM:
                if not (
                    is_loopback or host.startswith(_STAND_IN_ADDRESSES) or (is_connect and port in _ROUTE_PROBE_PORTS)
                ):
                    self._notes.add(operations.UDP, target)
            elif is_loopback and socket_table.has_own_listener(port):
                self._own_ports.add(port)
            elif is_connect and self._goes_through_proxy(host, port, is_loopback):
                return self._tunnel(theirs, target)
            elif port:
                self._notes.add(operations.TCP, target)
        finally:
            theirs.close()
        return None

    def _goes_through_proxy(self, host: str, port: int, is_loopback: bool) -> bool:
        """This only routes. The proxy applies the policy, as a command can ask it for a tunnel too."""
        names = (host,) if is_loopback else (host, None)
        listed = any(name in names and only in (port, None) for name, only in self._endpoints)
        return listed or host.startswith(_STAND_IN_ADDRESSES)

    def _tunnel(self, theirs: socket, target: str) -> int:
        own = socket(fileno=os.dup(theirs.fileno()))

        def connect() -> int:
            try:
                if own.family == AF_INET6:
                    own.setsockopt(IPPROTO_IPV6, IPV6_V6ONLY, 0)
                error = own.connect_ex(("127.0.0.1" if own.family == AF_INET else "::ffff:127.0.0.1", self._proxy_port))
                if error == errno.EINPROGRESS:
                    poller = select.poll()
                    poller.register(own.fileno(), select.POLLOUT)
                    poller.poll()
                    error = own.getsockopt(SOL_SOCKET, SO_ERROR)
                if error:
                    raise OSError(error, "the proxy could not be reached")
                own.send(f"TUNNEL {target}\n".encode(), MSG_NOSIGNAL)
            finally:
                own.close()
            return 0

        return self._in_background(connect)

    def _in_background(self, act: Callable[[], int], *descriptors: int) -> int:
        """A connection can block for as long as its server likes, and other calls must not wait behind it."""
        witness, call_id = self._witness, self._witness.call_id

        def run() -> None:
            result, error = 0, 0
            try:
                result = act()
            except OSError as failure:
                error = failure.errno or errno.EPERM
            for descriptor in descriptors:
                os.close(descriptor)
            witness.answer(call_id, result, error)

        try:
            start_new_thread(run, ())
        except RuntimeError:
            run()
        return ANSWERED

    def _address(self, address: int, size: int) -> tuple[int, bytes]:
        size &= 0xFFFFFFFF
        if not 2 <= size <= _LONGEST_ADDRESS:
            raise OSError(errno.EINVAL, "not an address")
        raw = self._caller.memory(address, size).ljust(24, b"\0")
        return unpack_from("H", raw)[0], raw

    def _socket_path(self, family: int, raw: bytes, *, follow: bool) -> str | None:
        name = raw[2:].partition(b"\0")[0]
        return self._caller.resolve(kernel.AT_FDCWD, name, follow=follow) if family == AF_UNIX and name else None


def _unix_address(path: str) -> bytes:
    return pack("H", AF_UNIX) + os.fsencode(path) + b"\0"
