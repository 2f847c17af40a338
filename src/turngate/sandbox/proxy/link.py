"""The sockets that serve one connection from the sandbox, kept together so that another thread can end them."""

import select
import socket
import struct
import threading
import time

HANDSHAKE_SECONDS = 60.0

_LINGER_SECONDS = 2.0
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_PEER_HUNG_UP = getattr(select, "POLLRDHUP", select.POLLHUP)


class Link:
    def __init__(self, client: socket.socket) -> None:
        self.client = client
        self.unread = b""
        """Received from the client, and not yet part of any handshake."""
        self.delivered = threading.Event()
        """Set once nothing that the client sent and walked away from remains to be passed on."""
        self._lock = threading.Lock()  # Keeps `interrupt` off a descriptor that was closed and reused.
        self._sockets = {client}
        self._interrupted = False
        self.start_handshake()

    def start_handshake(self) -> None:
        """One deadline covers all the reads that follow, so dripping bytes does not extend it."""
        self._deadline = time.monotonic() + HANDSHAKE_SECONDS

    def receive(self) -> bytes:
        """The next bytes of a handshake; none if the client has gone."""
        if self.unread:
            data, self.unread = self.unread, b""
            return data
        return receive_before(self._deadline, self.client, 16384)

    def read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            more = self.receive()
            if not more:
                raise ConnectionError("the client left in the middle of its request")
            data += more
        data, self.unread = data[:count], data[count:] + self.unread
        return data

    def send(self, data: bytes) -> None:
        self.client.settimeout(HANDSHAKE_SECONDS)
        self.client.sendall(data)

    def linger(self) -> None:
        """Let the client read our last words: closing on bytes that it is still sending would reset it first."""
        self.delivered.set()
        self.client.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + _LINGER_SECONDS
        while receive_before(deadline, self.client, 65536):
            pass

    def adopt(self, sock: socket.socket) -> None:
        with self._lock:
            if self._interrupted:
                sock.close()
                raise ConnectionAbortedError("the command has ended")
            self._sockets.add(sock)

    def release(self, sock: socket.socket) -> None:
        with self._lock:
            self._sockets.discard(sock)
            sock.close()

    def client_has_left(self) -> bool:
        with self._lock:
            return bool(self._sockets) and is_ready(self.client, _PEER_HUNG_UP)

    def interrupt(self) -> None:
        """From any thread: wake the one that serves this link, and give it no more sockets."""
        with self._lock:
            self._interrupted = True
            for sock in self._sockets:
                shut_down(sock, socket.SHUT_RDWR)

    def close(self, *, reset: bool) -> None:
        """A reset tells both ends that the stream broke, where a plain close would pass for its end."""
        with self._lock:
            for sock in self._sockets:
                try:
                    if reset:
                        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
                except OSError:
                    pass
                sock.close()
            self._sockets.clear()
        self.delivered.set()


def receive_before(deadline: float, sock: socket.socket, size: int) -> bytes:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    sock.settimeout(left)
    return sock.recv(size)


def is_ready(sock: socket.socket, events: int) -> bool:
    poll = select.poll()
    poll.register(sock, events)
    return bool(poll.poll(0))


def shut_down(sock: socket.socket, how: int) -> None:
    try:
        # Not the method: a TLS socket's own would drop the session, which the other direction still needs.
        socket.socket.shutdown(sock, how)
    except OSError:
        pass
