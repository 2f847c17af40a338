"""Messages, with descriptors, between the host and its helpers. Both ends are turngate's own."""

import marshal
import os
from _socket import AF_UNIX, CMSG_SPACE, MSG_CTRUNC, SCM_RIGHTS, SHUT_RDWR, SOCK_STREAM, SOL_SOCKET, socket, socketpair
from _struct import pack, unpack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_socket = __import__("_socket")
_CLOSE_ON_EXEC = getattr(_socket, "MSG_CMSG_CLOEXEC", 0)
_NO_SIGNAL = getattr(_socket, "MSG_NOSIGNAL", 0)
_ROOM_FOR_DESCRIPTORS = CMSG_SPACE(8 * 4)


class Channel:
    def __init__(self, connection: socket) -> None:
        connection.setblocking(True)  # Whatever default timeout the host program has set.
        self._socket = connection
        self.fileno = connection.fileno

    @classmethod
    def adopt(cls, descriptor: int) -> Channel:
        os.set_inheritable(descriptor, False)
        return cls(socket(AF_UNIX, SOCK_STREAM, 0, descriptor))

    @classmethod
    def pair(cls) -> tuple[Channel, Channel]:
        one, other = socketpair(AF_UNIX, SOCK_STREAM)
        return cls(one), cls(other)

    def send(self, message: tuple[Any, ...], descriptors: Sequence[int] = ()) -> None:
        body = marshal.dumps(message)
        frame = pack("I", len(body)) + body
        rights = [(SOL_SOCKET, SCM_RIGHTS, pack(f"{len(descriptors)}i", *descriptors))] if descriptors else []
        if (sent := self._socket.sendmsg([frame], rights, _NO_SIGNAL)) < len(frame):
            self._socket.sendall(frame[sent:], _NO_SIGNAL)

    def receive(self) -> tuple[tuple[Any, ...], tuple[int, ...]]:
        """Raises EOFError when the other side is gone."""
        try:
            header, rights, flags, _ = self._socket.recvmsg(4, _ROOM_FOR_DESCRIPTORS, _CLOSE_ON_EXEC)
        except ConnectionResetError:
            raise EOFError from None
        descriptors = unpack(f"{len(rights[0][2]) // 4}i", rights[0][2]) if rights else ()
        for descriptor in () if _CLOSE_ON_EXEC else descriptors:
            os.set_inheritable(descriptor, False)
        if flags & MSG_CTRUNC:
            for descriptor in descriptors:
                os.close(descriptor)
            raise OSError(24, "Too many open files")
        return marshal.loads(self._read(unpack("I", header + self._read(4 - len(header)))[0])), descriptors

    def hang_up(self) -> None:
        """The other side sees the end even if a fork of this process still holds the descriptor."""
        try:
            self._socket.shutdown(SHUT_RDWR)
        except OSError:
            pass

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int) -> bytes:
        parts = []
        while size:
            try:
                part = self._socket.recv(size)
            except ConnectionResetError:
                part = b""
            if not part:
                raise EOFError
            parts.append(part)
            size -= len(part)
        return b"".join(parts)
