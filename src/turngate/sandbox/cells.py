"""The host's side of a warm cell, and the pool that keeps cells between commands."""

import marshal
from _thread import RLock, allocate_lock
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from turngate.errors import InputError, SandboxError
from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.interface import Command, Report

if TYPE_CHECKING:
    from turngate.sandbox.survey import Survey

_IDLE_CELLS_KEPT = 4


class Cell:
    """While it runs a command it is that command's `Process`."""

    survey: Survey | None = None
    sees_reads = has_own_tmp = False
    why_lost = "its helper died"
    proxy_socket: int | None = None
    lookup_socket: int | None = None

    def __init__(self, channel: Channel, key: Hashable, pool: Pool) -> None:
        self.channel = channel
        self.fileno = channel.fileno
        self.key = key
        self.pool = pool
        self.reusable = True
        self.on_release: Callable[[], None] | None = None
        self._running = False
        self._sending = RLock()  # A signal handler may send while the one that it interrupted is sending.

    def run(self, command: Command, streams: Sequence[int], **more: object) -> None:
        request = {
            "argv": list(command.argv),
            "cwd": command.cwd,
            "env": dict(command.env),
            "terminal": command.terminal and tuple(command.terminal),
            "keep_background": command.keep_background,
            "limits": tuple(command.limits),
            "code": command.python_file and _compiled(command.python_file),
            **more,
        }
        self._running = True
        self.channel.send(("run", request), streams)

    def read_report(self) -> Report:
        try:
            (kind, *details), descriptors = self.channel.receive()
        except (EOFError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else self.why_lost
            raise SandboxError(
                f"the sandbox was lost ({cause}); the command was ended, and may have run in part"
            ) from None
        if kind == "bad request":
            self._running = False
            raise InputError(details[0])
        report = Report(*details, not_started=kind == "not started", terminal=descriptors[0] if descriptors else None)  # type: ignore[misc]
        self._running = not report.finished
        return report

    def admits(self, proxy_port: int, client: tuple[str, int]) -> bool:
        return True

    def request_report(self) -> None:
        self._tell("report")

    def send_signal(self, number: int) -> None:
        self._tell("signal", int(number))

    def release(self) -> None:
        on_release, self.on_release = self.on_release, None
        if on_release:
            on_release()
        self.pool.put_back(self, reuse=self.reusable and not self._running)

    def is_outdated(self) -> bool:
        return False

    def destroy(self) -> None:
        """End it, and return once all its processes are gone."""
        raise NotImplementedError

    def _tell(self, *message: object) -> None:
        try:
            with self._sending:
                self.channel.send(message)
        except OSError:  # The next report says that the cell is lost.
            pass


class Pool:
    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._idle: list[Cell] = []
        self._busy: set[Cell] = set()
        self._closed = False

    def run(self, key: Hashable, build: Callable[[], Cell], run: Callable[[Cell], None]) -> Cell:
        """Start a command in an idle cell with this key, or else in a new one."""
        while True:
            warm = self._take(key)
            if warm and warm.is_outdated():
                warm.destroy()
                continue
            cell = warm or build()
            with self._lock:
                self._busy.add(cell)
            try:
                if self._closed:
                    raise SandboxError("the session is closed")
                run(cell)
                return cell
            except BaseException as error:
                self.put_back(cell, reuse=False)
                if not isinstance(error, BrokenPipeError | ConnectionResetError):
                    raise
                # A cell that died while idle never got the request, so trying another runs nothing twice.
                if not warm:
                    raise SandboxError("the sandbox was lost before the command started") from None

    def put_back(self, cell: Cell, *, reuse: bool) -> None:
        with self._lock:
            self._busy.discard(cell)
            unwanted = [] if reuse and not self._closed else [cell]
            if not unwanted:
                self._idle.append(cell)
            while len(self._idle) > max(_IDLE_CELLS_KEPT, len(self._busy)):
                unwanted.append(self._idle.pop(0))
        for cell in unwanted:
            cell.destroy()

    def busy(self) -> list[Cell]:
        with self._lock:
            return list(self._busy)

    def discard_idle(self, is_unwanted: Callable[[Cell], bool]) -> None:
        with self._lock:
            unwanted = [cell for cell in self._idle if is_unwanted(cell)]
            self._idle = [cell for cell in self._idle if cell not in unwanted]
        for cell in unwanted:
            cell.destroy()

    def close(self) -> None:
        """A busy cell is told to end, and is destroyed by the thread that waits for it."""
        self._closed = True
        for cell in self.busy():
            cell.channel.hang_up()
        self.discard_idle(lambda _: True)

    def _take(self, key: Hashable) -> Cell | None:
        with self._lock:
            for index in range(len(self._idle) - 1, -1, -1):
                if self._idle[index].key == key:
                    return self._idle.pop(index)
        return None


@cache
def _compiled(path: str) -> bytes:
    from importlib.machinery import SourceFileLoader

    return marshal.dumps(SourceFileLoader("__main__", path).get_code("__main__"))
