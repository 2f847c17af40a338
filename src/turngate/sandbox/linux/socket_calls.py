"""The listener's handlers for calls that bind a socket or name its peer, where Landlock guards the host's sockets."""

from __future__ import annotations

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
from turngate.sandbox.linux.delegate import Delegate, Opened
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

    def take(self, descriptor: int) -> int:
        """A copy of the caller's socket."""
        return self.caller.take_descriptor(descriptor)

    def pass_on(self, descriptor: int, address: bytes, act: Act) -> int | None:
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
            return self.bind_to_file(descriptor, path, raw)
        if not os.path.lexists(path):
            self._bound_here.add(path)
        return self.bind_as_given(descriptor, raw)

    def bind_as_given(self, descriptor: int, address: bytes) -> int | None:
        return None

    def bind_to_file(self, descriptor: int, path: str, address: bytes) -> int:
        with Opened(self.take(descriptor)) as theirs, self.delegate.folder_of(path) as folder:
            own = unix_address(f"/proc/self/fd/{folder}/{name_of(path)}")
            return kernel.call("bind", theirs, own, len(own))

    def connect(self, descriptor: int, address: int, size: int, *_: int) -> int | None:
        return self.reach(descriptor, self.address(address, size), connect_to, is_connect=True)

    def send_to(self, descriptor: int, data: int, length: int, flags: int, address: int, size: int) -> int | None:
        if not address or length > LARGEST_DATAGRAM:
            return None
        raw = self.address(address, size)
        message = self.caller.memory(data, length) if family_of(raw) == AF_UNIX else b""
        return self.reach(descriptor, raw, sender(message, flags), is_connect=False)

    def reach(self, descriptor: int, address: bytes, act: Act, *, is_connect: bool) -> int | None:
        family = family_of(address)
        if family in INTERNET and not self.peers.is_surely_own(endpoint := Endpoint(address)):
            theirs = socket(fileno=self.take(descriptor))
            if theirs.type != SOCK_STREAM:
                self.peers.check_datagram(endpoint, is_connect=is_connect)
            elif is_connect and self.peers.needs_tunnel(endpoint):
                return self.perform(theirs.detach(), lambda own: _tunnel(own, self.peers.proxy_port, str(endpoint)))
        elif path := self._socket_path(address, follow=True):
            if not self.landlock_allows(path):
                with Opened(self.peers.open_socket_file(path)) as target:
                    own, pinned = self.take(descriptor), os.dup(target)
                return self.perform(own, lambda own: act(own, unix_address(f"/proc/self/fd/{pinned}")), pinned)
        elif family == AF_UNIX:
            self.peers.check_abstract_name(address[2:])
        return self.pass_on(descriptor, address, act)

    def landlock_allows(self, path: str) -> bool:
        """It lets a cell reach its own sockets. Its session's others, and granted ones, are reached for it."""
        return path in self._bound_here

    def perform(self, own: int, act: Callable[[int], int], *more: int) -> int:
        """Takes over the descriptors."""
        return self.witness.answer_later(lambda: act(own), own, *more)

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
    return lambda own, to: kernel.call("sendto", own, message, len(message), flags | MSG_NOSIGNAL, to, len(to))


def _tunnel(descriptor: int, proxy_port: int | None, target: str) -> int:
    """Connect the caller's socket to the proxy instead, and tell the proxy where it was meant to go."""
    own = socket(fileno=os.dup(descriptor))
    try:
        if own.family == AF_INET6:
            own.setsockopt(IPPROTO_IPV6, IPV6_V6ONLY, 0)
        error = own.connect_ex(("127.0.0.1" if own.family == AF_INET else "::ffff:127.0.0.1", proxy_port))
        if error == errno.EINPROGRESS:
            poller = select.poll()
            poller.register(descriptor, select.POLLOUT)
            poller.poll()
            error = own.getsockopt(SOL_SOCKET, SO_ERROR)
        if error:
            raise OSError(error, "the proxy could not be reached")
        own.send(f"TUNNEL {target}\n".encode(), MSG_NOSIGNAL)
    finally:
        own.close()
    return 0
