"""Carrying one HTTP request to its server and the response back, both at once and as they arrive."""

import socket

import h11

from turngate.sandbox.proxy.relay import Flow

MAX_HEAD_BYTES = 128 * 1024

Headers = list[tuple[bytes, bytes]]

_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"upgrade", b"host"}
)
_FRAMING = frozenset({b"content-length", b"transfer-encoding"})


def end_to_end(message: h11.Request | h11.Response | h11.InformationalResponse) -> Headers:
    """The headers that a proxy passes on (RFC 9110, section 7.6.1), with an upgrade renewed for the next hop."""
    named = {
        token.strip().lower() for name, value in message.headers if name == b"connection" for token in value.split(b",")
    }
    dropped = set(_HOP_BY_HOP | (named - _FRAMING))
    if any(name == b"transfer-encoding" for name, _ in message.headers):
        dropped.add(b"content-length")  # With both, the next hop could see another end of the body than we do.
    kept = [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]
    upgrades = [(name, value) for name, value in message.headers.raw_items() if name.lower() == b"upgrade"]
    if upgrades and (b"upgrade" in named if isinstance(message, h11.Request) else message.status_code == 101):
        kept += [(b"Connection", b"Upgrade"), *upgrades]
    return kept


class RequestFlow(Flow):
    def __init__(
        self, source: socket.socket, sink: socket.socket, client: h11.Connection, server: h11.Connection, head: bytes
    ) -> None:
        super().__init__(source, sink)
        self._client = client
        self._server = server
        self.pending = memoryview(head + self._body_so_far())

    def translate(self, data: bytes) -> bytes:
        self._client.receive_data(data)
        return self._body_so_far()

    def _body_so_far(self) -> bytes:
        parts: list[bytes] = []
        while self._client.their_state is h11.SEND_BODY:
            event = self._client.next_event()
            if not isinstance(event, h11.Data | h11.EndOfMessage):
                return b"".join(parts)
            parts += self._server.send_with_data_passthrough(event) or ()
        # Reading on shows when the client gives up. A request that it sent ahead has to wait its turn, though.
        if self._client.trailing_data[0]:
            self.reading = False
        return b"".join(parts)


class ResponseFlow(Flow):
    def __init__(
        self, source: socket.socket, sink: socket.socket, client: h11.Connection, server: h11.Connection
    ) -> None:
        super().__init__(source, sink)
        self._client = client
        self._server = server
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
        old_client = self._client.their_http_version == b"1.0"  # It knows neither interim responses nor trailers.
        if isinstance(event, h11.InformationalResponse) and old_client and event.status_code != 101:
            return None
        if isinstance(event, h11.Response | h11.InformationalResponse):
            return type(event)(status_code=event.status_code, reason=event.reason, headers=end_to_end(event))
        return h11.EndOfMessage() if isinstance(event, h11.EndOfMessage) and old_client else event
