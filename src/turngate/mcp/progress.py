"""What a running call tells its client. It keeps a fixed amount, however much the command prints."""

from turngate import ApprovalRequested, ApprovalResolved, AttemptStarted, Event, OutputReceived
from turngate.text import printable

_TAIL_BYTES = 200


class Progress:
    """The call's thread writes, and the event loop reads."""

    def __init__(self) -> None:
        self._tail = b""
        self._asking = False

    def hear(self, event: Event) -> None:
        if isinstance(event, OutputReceived):
            self._tail = (self._tail + event.data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        elif isinstance(event, AttemptStarted):
            self._tail = b""
        elif isinstance(event, ApprovalRequested | ApprovalResolved):
            self._asking = isinstance(event, ApprovalRequested)

    def message(self) -> str:
        """The latest line of output, or else what the call is doing."""
        if self._asking:
            return "waiting for approval"
        lines = self._tail.strip().splitlines()
        return printable(lines[-1].decode(errors="replace")) if lines else "running"
