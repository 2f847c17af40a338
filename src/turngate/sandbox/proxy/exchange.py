"""Carrying one HTTP request to its server and the response back, both at once and as they arrive."""

import socket
from typing import NamedTuple

import h11

from turngate.sandbox.proxy.messages import Response, onward_end, onward_response
from turngate.sandbox.proxy.relay import Flow


class Exchange(NamedTuple):
    request: h11.Request
    client: h11.Connection
    server: h11.Connection


class RequestFlow(Flow):
    def __init__(self, source: socket.socket, sink: socket.socket, exchange: Exchange, head: bytes) -> None:
        super().__init__(source, sink)
        self._request, self._client, self._server = exchange
        self.pending = memoryview(head + self._body_so_far())

    def translate(self, data: bytes) -> bytes:
        self._client.receive_data(data)
        return self._body_so_far()

    def _body_so_far(self) -> bytes:
        parts: list[bytes] = []
        while self._client.their_state is h11.SEND_BODY:
            event = self._client.next_event()
            if isinstance(event, h11.EndOfMessage):
                event = onward_end(event, self._request)
            elif not isinstance(event, h11.Data):
                return b"".join(parts)
            parts += self._server.send_with_data_passthrough(event) or ()
        # Reading on shows when the client gives up. A request that it sent ahead has to wait its turn, though.
        if self._client.trailing_data[0]:
            self.reading = False
        return b"".join(parts)


class ResponseFlow(Flow):
    def __init__(self, source: socket.socket, sink: socket.socket, exchange: Exchange) -> None:
        super().__init__(source, sink)
        self._request, self._client, self._server = exchange
        self._response: Response | None = None
        self.began = False
        """Whether any of the response has been handed to the client."""

    def pass_on_end(self) -> None:
        """The client's connection outlives the server's."""

    def translate(self, data: bytes) -> bytes:
        self._server.receive_data(data)
        parts: list[bytes] = []
        while self._server.their_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
            event = self._server.next_event()
            if not isinstance(event, h11.Event):
                break
            passed = self._for_client(event)
            if passed is not None:
                parts += self._client.send_with_data_passthrough(passed) or ()
        else:
            self.reading = False
        self.began = self.began or bool(parts)
        return b"".join(parts)

    def _for_client(self, event: h11.Event) -> h11.Event | None:
        if isinstance(event, h11.Data):
            return event
        old_client = self._client.their_http_version == b"1.0"  # It knows neither interim responses nor trailers.
        if isinstance(event, h11.InformationalResponse) and old_client:
            return None
        if isinstance(event, Response):
            self._response = event
            return onward_response(event, self._request)
        if isinstance(event, h11.EndOfMessage) and self._response:
            return h11.EndOfMessage() if old_client else onward_end(event, self._response)
        return event
