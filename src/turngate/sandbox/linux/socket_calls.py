"""The listener's handlers for calls that bind a socket or name its peer, where Landlock guards the host's sockets."""

import errno
import os
import select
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
    socket,
)
from _struct import unpack_from

from turngate.policy import operations
from turngate.policy.paths import name_of
from turngate.sandbox.linux import kernel
from turngate.sandbox.linux.delegate import Delegate
from turngate.sandbox.linux.file_guard import PERFORM, FileGuard
from turngate.sandbox.linux.peers import Endpoint, Peers, unix_address
from turngate.sandbox.linux.witness import Witness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Act = Callable[[int, bytes], int]
    """Makes the call on the listener's copy of the socket, with the listener's copy of the address."""

INTERNET = (AF_INET, AF_INET6)
LARGEST_DATAGRAM = 1 << 22
_LONGEST_ADDRESS = 128


class SocketCalls:
    def __init__(self, witness: Witness, guard: FileGuard, delegate: Delegate, peers: Peers) -> None:
        self.witness = witness
        self.caller = witness.caller
        self.guard = guard
        self.delegate = delegate
        self.peers = peers
        self._bound_here: set[str] = set()
        witness.handlers |= {"connect": self.connect, "bind": self.bind, "sendto": self.send_to}

    def begin(self, request: dict[str, Any]) -> None:
        self.peers.begin(request)
        self._bound_here = set()

    def end(self) -> None:
        """Nothing of the command is left."""

    def take(self, descriptor: int) -> socket:
        """The caller's socket. A handler takes it once, since the number can be made to mean another at any time."""
        copy = self.caller.take_descriptor(descriptor)
        try:
            return socket(fileno=copy)
        except OSError:
            os.close(copy)
            raise

    def pass_on(self, own: socket, address: bytes, act: Act) -> int | None:
        """The address is allowed as it stands. Should it change now, Landlock and the namespace still hold."""
        return None

    def bind(self, descriptor: int, address: int, size: int, *_: int) -> int | None:
        raw = self.address(address, size)
        port = Endpoint(raw).port if family_of(raw) in INTERNET else None
        self.peers.note_bound(self.caller.socket_inode(descriptor), port)
        if not (path := self._socket_path(raw, follow=False)):
            return self.bind_as_given(descriptor, raw)
        try:
            verdict = self.guard.judge(operations.CREATE, path)
        except FileExistsError:
            raise OSError(errno.EADDRINUSE, "the name is taken") from None
        if verdict == PERFORM:
            return self.bind_to_file(self.take(descriptor), path, raw)
        if not os.path.lexists(path):
            self._bound_here.add(path)
        return self.bind_as_given(descriptor, raw)

    def bind_as_given(self, descriptor: int, address: bytes) -> int | None:
        return None

    def bind_to_file(self, own: socket, path: str, address: bytes) -> int:
        with self.delegate.folder_of(path) as folder:
            pinned = unix_address(f"/proc/self/fd/{folder}/{name_of(path)}")
            return kernel.call("bind", own.fileno(), pinned, len(pinned))

    def connect(self, descriptor: int, address: int, size: int, *_: int) -> int | None:
        if self.is_surely_own(raw := self.address(address, size)):
            return None
        return self.reach(self.take(descriptor), raw, connect_to, is_connect=True)

    def send_to(self, descriptor: int, data: int, length: int, flags: int, address: int, size: int) -> int | None:
        if not address or length > LARGEST_DATAGRAM or self.is_surely_own(raw := self.address(address, size)):
            return None
        message = self.caller.memory(data, length) if family_of(raw) == AF_UNIX else b""
        return self.reach(self.take(descriptor), raw, sender(message, flags), is_connect=False)

    def is_surely_own(self, address: bytes) -> bool:
        return family_of(address) in INTERNET and self.peers.is_surely_own(Endpoint(address))

    def reach(self, own: socket, address: bytes, act: Act, *, is_connect: bool) -> int | None:
        family = family_of(address)
        if family in INTERNET and not self.peers.is_surely_own(endpoint := Endpoint(address)):
            if own.type != SOCK_STREAM:
                self.peers.check_datagram(endpoint, is_connect=is_connect)
            elif is_connect and (endpoint.host, endpoint.port) == ("127.0.0.1", self.peers.proxy_port):
                self.introduce_to_proxy(own)
            elif is_connect and self.peers.needs_tunnel(endpoint):
                self.introduce_to_proxy(own)
                return self.perform(own, lambda copy: _tunnel(copy, self.peers.proxy_port, str(endpoint)))
        elif path := self._socket_path(address, follow=True):
            if not self.landlock_allows(path):
                pinned = self.peers.open_socket_file(path)
                return self.perform(own, lambda copy: act(copy, unix_address(f"/proc/self/fd/{pinned}")), pinned)
        elif family == AF_UNIX:
            self.peers.check_abstract_name(address[2:])
        return self.pass_on(own, address, act)

    def introduce_to_proxy(self, own: socket) -> None:
        """In a network of the session's own, nobody else could be connecting."""

    def landlock_allows(self, path: str) -> bool:
        """It lets a cell reach its own sockets. Its session's others, and granted ones, are reached for it."""
        return path in self._bound_here

    def perform(self, own: socket, act: Callable[[int], int], *to_close: int) -> int:
        copy = os.dup(own.fileno())
        return self.witness.answer_later(lambda: act(copy), copy, *to_close)

    def address(self, address: int, size: int) -> bytes:
        size &= 0xFFFFFFFF
        if not 2 <= size <= _LONGEST_ADDRESS:
            raise OSError(errno.EINVAL, "not an address")
        return self.caller.memory(address, size)

    def _socket_path(self, address: bytes, *, follow: bool) -> str | None:
        name = address[2:].partition(b"\0")[0] if family_of(address) == AF_UNIX else None
        return self.caller.resolve(kernel.AT_FDCWD, name, follow=follow) if name else None


def family_of(address: bytes) -> int:
    family: int = unpack_from("H", address)[0]
    return family


def connect_to(own: int, address: bytes) -> int:
    return kernel.call("connect", own, address, len(address))


def sender(message: bytes, flags: int) -> Act:
    flags |= MSG_NOSIGNAL
    return lambda own, to: kernel.call("sendto", own, message, len(message), flags, to or None, len(to))


def may_take_descriptors() -> bool:
    """Docker's filter refuses it."""
    process = kernel.open_process(os.getpid())
    try:
        os.close(kernel.call("pidfd_getfd", process, process, 0))
    except OSError:
        return False
    finally:
        os.close(process)
    return True


def poll_for_connection(descriptor: int, patience: int | None) -> int:
    """The socket's events, or none while it is still connecting."""
    poller = select.poll()
    poller.register(descriptor, select.POLLOUT)
    return sum(events for _, events in poller.poll(patience))


def _tunnel(descriptor: int, proxy_port: int | None, target: str) -> int:
    """Connect the caller's socket to the proxy instead, and tell the proxy where it was meant to go."""
    own = socket(fileno=os.dup(descriptor))
    try:
        if own.family == AF_INET6:
            own.setsockopt(IPPROTO_IPV6, IPV6_V6ONLY, 0)
        error = own.connect_ex(("127.0.0.1" if own.family == AF_INET else "::ffff:127.0.0.1", proxy_port))
        if error == errno.EINPROGRESS:
            poll_for_connection(descriptor, None)
            error = own.getsockopt(SOL_SOCKET, SO_ERROR)
        if error:
            raise OSError(error, "the proxy could not be reached")
        own.send(f"TUNNEL {target}\n".encode(), MSG_NOSIGNAL)
    finally:
        own.close()
    return 0
