"""Guards the host's sockets where Landlock cannot, by making every connection on the command's behalf.

No `connect` is ever let through, since its address and its descriptor can both change after they were read.
The listener creates each socket and keeps a copy until it is connected, so it needs no `pidfd_getfd`.

A datagram socket can be aimed anywhere by `sendmsg`, which cannot be stopped for datagrams alone. So the command's
is shut for writing, which the kernel enforces, and the listener sends from a twin.
"""

from __future__ import annotations

import errno
import os
from _socket import (
    AF_NETLINK,
    AF_UNIX,
    MSG_FASTOPEN,
    SHUT_WR,
    SOCK_DGRAM,
    SOCK_RAW,
    SOCK_SEQPACKET,
    SOCK_STREAM,
    socket,
    socketpair,
)
from _struct import pack, unpack

from turngate.sandbox.linux import kernel
from turngate.sandbox.linux.caller import open_paths
from turngate.sandbox.linux.delegate import Delegate
from turngate.sandbox.linux.file_guard import FileGuard
from turngate.sandbox.linux.peers import Peers
from turngate.sandbox.linux.socket_calls import LARGEST_DATAGRAM, SocketCalls, sender
from turngate.sandbox.linux.witness import Witness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from turngate.sandbox.linux.socket_calls import Act

_KIND = 0xF
_ROUTING = 0
_COPIES_BEFORE_PRUNING = 128
_MOST_PIECES = 1024


class SocketBroker(SocketCalls):
    def __init__(
        self, witness: Witness, guard: FileGuard, delegate: Delegate, peers: Peers, processes: Callable[[], Any]
    ) -> None:
        super().__init__(witness, guard, delegate, peers)
        self._processes = processes
        self._copies: dict[int, socket] = {}
        self._twins: dict[int, socket] = {}
        self._prune_at = _COPIES_BEFORE_PRUNING
        witness.handlers |= {
            "socket": self.make,
            "socketpair": self.make_pair,
            "listen": self.listen,
            "sendmsg": self.send_message,
            "sendmmsg": lambda descriptor, _, __, flags, *___: self._check_flags(flags),
        }

    def end(self) -> None:
        self._copies, self._twins = {}, {}

    def make(self, family: int, kind: int, protocol: int, *_: int) -> int:
        family, protocol = family & 0xFFFFFFFF, protocol & 0xFFFFFFFF
        if family == AF_NETLINK and protocol != _ROUTING and not self.peers.has_own_network:
            raise OSError(errno.EPROTONOSUPPORT, "it could reach the host's processes")
        if len(self._copies) >= self._prune_at:
            self.prune()
        made = socket(fileno=kernel.call("socket", family, kind & 0xFFFFFFFF | os.O_CLOEXEC, protocol))
        inode = os.fstat(made.fileno()).st_ino
        if self.must_not_send(made):
            self._twins[inode] = socket(fileno=kernel.call("socket", family, made.type | os.O_CLOEXEC, protocol))
            try:
                made.shutdown(SHUT_WR)
            except OSError as error:
                if error.errno != errno.ENOTCONN:  # UDP says so, and shuts it all the same.
                    raise
        self._copies[inode] = made
        return self.witness.answer_with_descriptor(os.dup(made.fileno()), close_on_exec=bool(kind & os.O_CLOEXEC))

    def must_not_send(self, made: socket) -> bool:
        return made.family == AF_UNIX and made.type == SOCK_DGRAM

    def make_pair(self, family: int, kind: int, protocol: int, result: int, *_: int) -> int | None:
        if kind & _KIND not in (SOCK_DGRAM, SOCK_RAW):
            return None
        # It keeps messages apart as a datagram pair does, but neither end can be aimed elsewhere.
        numbers = []
        for end in socketpair(AF_UNIX, SOCK_SEQPACKET):
            os.set_blocking(end.fileno(), not kind & os.O_NONBLOCK)
            numbers.append(self.witness.give_descriptor(end.fileno(), close_on_exec=bool(kind & os.O_CLOEXEC)))
        self.caller.write(result, pack("ii", *numbers))
        return 0

    def take(self, descriptor: int) -> int:
        inode = self.caller.socket_inode(descriptor)
        if (copy := self._twins.get(inode) or self._copies.get(inode)) is None:
            raise OSError(errno.EISCONN, "it is connected or listening already")
        return os.dup(copy.fileno())

    def landlock_allows(self, path: str) -> bool:
        return False

    def pass_on(self, descriptor: int, address: bytes, act: Act) -> int | None:
        return self.perform(self.take(descriptor), lambda own: act(own, address))

    def perform(self, own: int, act: Callable[[int], int], *more: int) -> int:
        def act_and_let_go(own: int) -> int:
            try:
                result = act(own)
            except BlockingIOError as error:
                if error.errno == errno.EINPROGRESS:
                    self._let_go(own)
                raise
            self._let_go(own)
            return result

        return super().perform(own, act_and_let_go, *more)

    def bind_as_given(self, descriptor: int, address: bytes) -> int | None:
        self._free_addresses()
        return None

    def listen(self, descriptor: int, backlog: int, *_: int) -> int | None:
        self._copies.pop(self.caller.socket_inode(descriptor), None)
        return None

    def send_to(self, descriptor: int, data: int, length: int, flags: int, address: int, size: int) -> int | None:
        self._check_flags(flags)
        if not self._sends_from_twin(descriptor):
            return None
        to = self.address(address, size) if address else b""
        return self.send(descriptor, self._payload([(data, length)]), flags, to)

    def send_message(self, descriptor: int, header: int, flags: int, *_: int) -> int | None:
        self._check_flags(flags)
        if not self._sends_from_twin(descriptor):
            return None
        address, size, vectors, count, _control, control_size = unpack("QI4xQQQQ", self.caller.memory(header, 48))
        if control_size or count > _MOST_PIECES:
            raise OSError(errno.EOPNOTSUPP, "only plain datagrams are sent on a command's behalf")
        words = unpack(f"{2 * count}Q", self.caller.memory(vectors, 16 * count))
        message = self._payload(list(zip(words[::2], words[1::2], strict=True)))
        return self.send(descriptor, message, flags, self.address(address, size) if address and size else b"")

    def send(self, descriptor: int, message: bytes, flags: int, to: bytes) -> int | None:
        act = sender(message, flags)
        if to:
            return self.reach(descriptor, to, act, is_connect=False)
        return self.perform(self.take(descriptor), lambda own: os.write(own, message))

    def own_copy(self, descriptor: int) -> socket:
        """The socket itself, never its twin."""
        if (copy := self._copies.get(self.caller.socket_inode(descriptor))) is None:
            raise OSError(errno.EINVAL, "it is connected or listening already")
        return copy

    def prune(self) -> None:
        """Drop the copies of sockets that the command has closed, which would hold on to their addresses."""
        try:
            held = {path for pid in self._processes() for path in open_paths(pid)}
        except PermissionError:
            return
        for inode in [inode for inode in self._copies.copy() if f"socket:[{inode}]" not in held]:
            self._copies.pop(inode, None)
            self._twins.pop(inode, None)
        self._prune_at = len(self._copies) + _COPIES_BEFORE_PRUNING

    def _free_addresses(self) -> None:
        if any(map(_has_address, self._copies.copy().values())):
            self.prune()

    def _let_go(self, own: int) -> None:
        """While the listener holds a copy, the peer would not see the command close its own."""
        inode = os.fstat(own).st_ino
        if (copy := self._copies.get(inode)) and copy.type in (SOCK_STREAM, SOCK_SEQPACKET):
            self._copies.pop(inode, None)

    def _sends_from_twin(self, descriptor: int) -> bool:
        return bool(self._twins) and self.caller.socket_inode(descriptor) in self._twins

    def _payload(self, pieces: list[tuple[int, int]]) -> bytes:
        if sum(length for _, length in pieces) > LARGEST_DATAGRAM:
            raise OSError(errno.EMSGSIZE, "too large for a datagram")
        return b"".join(self.caller.memory(address, length) for address, length in pieces)

    def _check_flags(self, flags: int) -> None:
        if flags & MSG_FASTOPEN:
            raise OSError(errno.EOPNOTSUPP, "it would connect unchecked")


def _has_address(copy: socket) -> bool:
    name = copy.getsockname()
    return copy.family != AF_NETLINK and bool(name if copy.family == AF_UNIX else name[1])
