"""Guards the host's sockets where Landlock cannot, by making every connection on the command's behalf.

No `connect` is ever let through, since its address and its descriptor can both change after they were read.
The listener creates each socket. Where `pidfd_getfd` is refused, it keeps a copy until the socket is connected.

A datagram socket can be aimed anywhere by `sendmsg`, which cannot be stopped for datagrams alone. So the command's
is shut for writing, which the kernel enforces, and the listener sends from a twin.
"""

import errno
import os
import select
from _socket import (
    AF_NETLINK,
    AF_UNIX,
    MSG_DONTWAIT,
    MSG_FASTOPEN,
    SHUT_RDWR,
    SHUT_WR,
    SOCK_DGRAM,
    SOCK_RAW,
    SOCK_SEQPACKET,
    SOCK_STREAM,
    socket,
    socketpair,
)
from _struct import pack, unpack
from _thread import start_new_thread

from turngate.sandbox.linux import kernel
from turngate.sandbox.linux.caller import open_paths
from turngate.sandbox.linux.delegate import Delegate
from turngate.sandbox.linux.file_guard import FileGuard
from turngate.sandbox.linux.peers import Endpoint, Peers
from turngate.sandbox.linux.socket_calls import (
    INTERNET,
    LARGEST_DATAGRAM,
    SocketCalls,
    connect_to,
    family_of,
    may_take_descriptors,
    poll_for_connection,
    sender,
)
from turngate.sandbox.linux.witness import Witness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from turngate.sandbox.linux.socket_calls import Act

_KIND = 0xF
_COPIES_BEFORE_PRUNING = 128
_MOST_PIECES = 1024
_HEADER_SIZE = 56


class SocketBroker(SocketCalls):
    def __init__(
        self, witness: Witness, guard: FileGuard, delegate: Delegate, peers: Peers, processes: Callable[[], Any]
    ) -> None:
        super().__init__(witness, guard, delegate, peers)
        self._processes = processes
        self._keeps_copies = not may_take_descriptors()
        self._copies: dict[int, socket] = {}
        self._twins: dict[int, socket] = {}
        self._prune_at = _COPIES_BEFORE_PRUNING
        witness.handlers |= {
            "socket": self.make,
            "socketpair": self.make_pair,
            "listen": self.listen,
            "sendmsg": self.send_message,
            "sendmmsg": self.send_messages,
        }

    def end(self) -> None:
        copies, self._copies, self._twins = self._copies, {}, {}
        for copy in copies.copy().values():
            if copy.family in INTERNET and not poll_for_connection(copy.fileno(), 0):
                _shut(copy, SHUT_RDWR)  # It is still connecting, and a thread is waiting for that.

    def make(self, family: int, kind: int, protocol: int, *_: int) -> int:
        family, protocol = family & 0xFFFFFFFF, protocol & 0xFFFFFFFF
        if len(self._copies) + len(self._twins) >= self._prune_at:
            self.prune()
        made = socket(fileno=kernel.call("socket", family, kind & 0xFFFFFFFF | os.O_CLOEXEC, protocol))
        inode = inode_of(made)
        if self.must_not_send(made):
            self._twins[inode] = socket(fileno=kernel.call("socket", family, made.type | os.O_CLOEXEC, protocol))
            _shut(made, SHUT_WR)
        if self._keeps_copies:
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

    def take(self, descriptor: int) -> socket:
        if not self._keeps_copies:
            return super().take(descriptor)
        if (copy := self._copies.get(self.caller.socket_inode(descriptor))) is None:
            raise OSError(errno.EISCONN, "it is connected or listening already")
        return copy

    def landlock_allows(self, path: str) -> bool:
        return False

    def connect(self, descriptor: int, address: int, size: int, *_: int) -> int | None:
        return self.connect_socket(self.take(descriptor), self.address(address, size))

    def connect_socket(self, own: socket, address: bytes) -> int | None:
        return self.reach(own, address, connect_to, is_connect=True)

    def pass_on(self, own: socket, address: bytes, act: Act) -> int | None:
        return self.perform(own, lambda copy: act(copy, address))

    def perform(self, own: socket, act: Callable[[int], int], *to_close: int) -> int:
        inode = inode_of(own)
        if not self._keeps_copies or own.type not in (SOCK_STREAM, SOCK_SEQPACKET):
            return super().perform(self._twins.get(inode, own), act, *to_close)

        def connect_and_let_go(copy: int) -> int:
            try:
                result = act(copy)
            except BlockingIOError as error:
                if error.errno == errno.EINPROGRESS:
                    self._let_go_once_connected(inode, 0)
                raise
            self._copies.pop(inode, None)
            return result

        return super().perform(own, connect_and_let_go, *to_close)

    def bind_as_given(self, descriptor: int, address: bytes) -> int | None:
        if any(map(_has_address, self._copies.copy().values())):
            self.prune()
        return None

    def listen(self, descriptor: int, backlog: int, *_: int) -> int | None:
        self._copies.pop(self.caller.socket_inode(descriptor), None)
        return None

    def send_to(self, descriptor: int, data: int, length: int, flags: int, address: int, size: int) -> int | None:
        if own := self._with_twin(descriptor, flags):
            to = self.address(address, size) if address else b""
            return self.send(own, self._payload([(data, length)]), flags, to, length)
        if address and self.peers.has_own_network and family_of(to := self.address(address, size)) in INTERNET:
            self.peers.check_datagram(Endpoint(to), is_connect=False)
        return None

    def send_message(self, descriptor: int, header: int, flags: int, *_: int) -> int | None:
        if not (own := self._with_twin(descriptor, flags)):
            return None
        message, to = self._read_message(header)
        return self.send(own, message, flags, to, len(message))

    def send_messages(self, descriptor: int, headers: int, count: int, flags: int, *_: int) -> int | None:
        """Sends the first. The call may send fewer than it was given, and its caller then goes on with the rest."""
        if not (own := self._with_twin(descriptor, flags)) or not count & 0xFFFFFFFF:
            return None
        message, to = self._read_message(headers)
        self.witness.check_still_waiting()
        self.caller.write(headers + _HEADER_SIZE, pack("I", len(message)))
        return self.send(own, message, flags, to, 1)

    def send(self, own: socket, message: bytes, flags: int, to: bytes, result: int) -> int | None:
        """`result` is what the call returns if the datagram goes."""
        send = sender(message, flags if os.get_blocking(own.fileno()) else flags | MSG_DONTWAIT)

        def act(twin: int, address: bytes) -> int:
            send(twin, address)
            return result

        return self.reach(own, to, act, is_connect=False) if to else self.pass_on(own, to, act)

    def prune(self) -> None:
        """Drop what is kept for sockets that the command has closed, which would hold on to their addresses."""
        try:
            held = {path for pid in self._processes() for path in open_paths(pid)}
        except PermissionError:
            return
        for inode in [inode for inode in self._copies | self._twins if f"socket:[{inode}]" not in held]:
            self._copies.pop(inode, None)
            self._twins.pop(inode, None)
        self._prune_at = len(self._copies) + len(self._twins) + _COPIES_BEFORE_PRUNING

    def _let_go_once_connected(self, inode: int, patience: int | None) -> None:
        """While the listener holds a copy, the peer would not see the command close its own.

        Until then, and after a failure, the command may call `connect` again to learn how it went.
        """
        if (copy := self._copies.get(inode)) is None:
            return
        if not (events := poll_for_connection(copy.fileno(), patience)):
            try:
                start_new_thread(self._let_go_once_connected, (inode, None))
            except RuntimeError:  # The cell is at its cap.
                self._copies.pop(inode, None)
        elif not events & (select.POLLERR | select.POLLHUP):
            self._copies.pop(inode, None)

    def _with_twin(self, descriptor: int, flags: int) -> socket | None:
        if flags & MSG_FASTOPEN:
            raise OSError(errno.EOPNOTSUPP, "it would connect unchecked")
        return self.take(descriptor) if self._twins and self.caller.socket_inode(descriptor) in self._twins else None

    def _read_message(self, header: int) -> tuple[bytes, bytes]:
        address, size, vectors, count, _control, control_size = unpack("QI4xQQQQ", self.caller.memory(header, 48))
        if control_size or count > _MOST_PIECES:
            raise OSError(errno.EOPNOTSUPP, "only plain datagrams are sent on a command's behalf")
        words = unpack(f"{2 * count}Q", self.caller.memory(vectors, 16 * count))
        message = self._payload(list(zip(words[::2], words[1::2], strict=True)))
        return message, self.address(address, size) if address and size else b""

    def _payload(self, pieces: list[tuple[int, int]]) -> bytes:
        if sum(length for _, length in pieces) > LARGEST_DATAGRAM:
            raise OSError(errno.EMSGSIZE, "too large for a datagram")
        return b"".join(self.caller.memory(address, length) for address, length in pieces)


def inode_of(own: socket) -> int:
    return os.fstat(own.fileno()).st_ino


def _shut(own: socket, how: int) -> None:
    try:
        own.shutdown(how)
    except OSError as error:
        if error.errno != errno.ENOTCONN:  # It says so, and shuts it all the same.
            raise


def _has_address(copy: socket) -> bool:
    name = copy.getsockname()
    return copy.family != AF_NETLINK and bool(name if copy.family == AF_UNIX else name[1])
