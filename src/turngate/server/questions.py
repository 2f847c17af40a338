"""The server's own requests, each waiting for the client's reply."""

from itertools import count
from queue import SimpleQueue
from threading import Lock

from msgspec import Raw

from turngate import Decision
from turngate.server.outbox import Outbox
from turngate.server.protocol.common import Message, RequestId

Reply = Raw | Decision | ValueError
"""The client's result, what the server answered in its place, or why the reply holds no result."""


class Questions:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._numbers = count()
        self._open: dict[RequestId, SimpleQueue[Reply]] = {}
        self._lock = Lock()
        self._closed = False

    def ask(self, method: str, params: Message) -> tuple[int, SimpleQueue[Reply]]:
        """Gives the request's id, and where its one reply will arrive."""
        replies: SimpleQueue[Reply] = SimpleQueue()
        with self._lock:
            request_id = next(self._numbers)
            if self._closed:
                replies.put(Decision.DECLINE)
                return request_id, replies
            self._open[request_id] = replies
        self._outbox.send({"id": request_id, "method": method, "params": params})
        return request_id, replies

    def settle(self, request_id: RequestId, reply: Reply) -> None:
        """Only the first reply counts."""
        with self._lock:
            if replies := self._open.pop(request_id, None):
                replies.put(reply)

    def close(self) -> None:
        """Decline what is open, and whatever is asked from now on."""
        with self._lock:
            self._closed = True
            while self._open:
                self._open.popitem()[1].put(Decision.DECLINE)
