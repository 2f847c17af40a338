"""One end of an HTTP connection, with limits on the heads and trailers that it takes."""

import h11

MAX_HEAD_BYTES = 128 * 1024
MAX_FIELDS = 1000
"""Parsed, a short field takes a hundred times its size, and h11 counts only bytes."""


class Peer(h11.Connection):
    def __init__(self, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        super().__init__(role, MAX_HEAD_BYTES)
        self.is_at_fault = False
        """Whether the other end has sent something that cannot be passed on."""
        self._received = b""
        self._unparsed_lines: int | None = None

    def receive_data(self, data: bytes) -> None:
        super().receive_data(data)
        self._received = data

    def next_event(self) -> h11.Event | type[h11.NEED_DATA] | type[h11.PAUSED]:
        try:
            event = super().next_event()
            if self._is_too_large(event):
                limits = f"{MAX_HEAD_BYTES >> 10} KiB and {MAX_FIELDS} fields"
                raise h11.RemoteProtocolError(f"a head is limited to {limits}", error_status_hint=431)
        except h11.RemoteProtocolError:
            self.is_at_fault = True
            raise
        return event

    def _is_too_large(self, event: object) -> bool:
        received, self._received = self._received, b""
        lines, self._unparsed_lines = self._unparsed_lines, None
        if event is h11.NEED_DATA:
            # Counted as they come, or a head that arrives byte by byte would take quadratic time.
            self._unparsed_lines = (
                self.trailing_data[0].count(b"\n") if lines is None else lines + received.count(b"\n")
            )
            return self._unparsed_lines > MAX_FIELDS + 1
        if headers := getattr(event, "headers", None):
            fields = headers.raw_items()
            return len(fields) > MAX_FIELDS or sum(len(name) + len(value) for name, value in fields) > MAX_HEAD_BYTES
        return False
