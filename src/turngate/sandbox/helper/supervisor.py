"""Runs one command at a time, and sees that nothing of it is left before the next. This runs in the helper."""

import os
import select
from _signal import SIGCHLD, SIGKILL, set_wakeup_fd, siginterrupt, signal
from time import monotonic

from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.helper.meter import Meter
from turngate.sandbox.helper.start import NotStarted, open_terminal, start

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# Long enough for `cmd > >(tee log)` to flush, and too short to make a call wait for a server.
_GRACE_FOR_LEFTOVERS = 0.05


class Enclosure:
    """What a supervisor needs from the kind of cell that it runs in."""

    def signal(self, target: int, number: int) -> None:
        os.kill(target, number)

    def kill_all(self, leader: int) -> None:
        raise NotImplementedError

    def processes(self) -> dict[int, list[bytes]]:
        """The command's, as `meter.all_processes` gives them."""
        raise NotImplementedError

    def after_fork(self) -> None:
        """In a fork that is about to run Python code, once it holds nothing of the helper's."""

    def begin(self, request: dict[str, Any]) -> None:
        """A command is about to start."""

    def end(self) -> None:
        """Nothing of the command is left."""

    def take_refusals(self) -> list[tuple[str, str]]:
        return []


class Supervisor:
    def __init__(
        self, channel: Channel, enclosure: Enclosure, variables: dict[str, str], lifeline: int | None = None
    ) -> None:
        """`lifeline` becomes readable when the host dies."""
        self._channel = channel
        self._enclosure = enclosure
        self._variables = variables
        self._lifeline = lifeline
        self._child_died, wake = os.pipe()
        os.set_blocking(wake, False)
        set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal(SIGCHLD, lambda *_: None)
        siginterrupt(SIGCHLD, False)  # A call that waits for the listener would otherwise fail when a child dies.
        self._poller = select.poll()
        for descriptor in (channel.fileno(), self._child_died, *([] if lifeline is None else [lifeline])):
            self._poller.register(descriptor, select.POLLIN)
        # Opened in here, since the host's descriptor would let a command change the host's device.
        self._no_input = os.open(os.devnull, os.O_RDONLY)
        self._leader = 0
        self._exit_code: int | None = None
        self._killed = False
        self._cap_hit: str | None = None
        self._meter = Meter((None,) * 4, enclosure.processes)

    def serve(self) -> None:
        try:
            while True:
                # Anything but a request was meant for a command that has ended since.
                if (received := self._next_message(None)) and received[0][0] == "run":
                    self._run(received[0][1], received[1])
        except EOFError, BrokenPipeError:
            pass
        finally:
            if self._leader:
                self._end_all()

    def _run(self, request: dict[str, Any], streams: Sequence[int]) -> None:
        self._exit_code, self._killed, self._cap_hit = None, False, None
        meter = self._meter = Meter(request["limits"], self._enclosure.processes)
        self._enclosure.begin(request)
        if not self._start(request, streams):
            return
        while self._reap() and self._exit_code is None:
            self._attend(meter.patience())
        give_up_at = monotonic() + _GRACE_FOR_LEFTOVERS
        while (leftovers := self._reap()) and not self._killed and (patience := give_up_at - monotonic()) > 0:
            self._attend(patience)
        if leftovers and request["keep_background"] and not self._killed:
            self._report(finished=False, leftovers=True)
            while self._reap():
                self._attend(meter.patience())
        elif leftovers:
            self._end_all()
        self._leader = 0
        self._enclosure.end()
        self._report(finished=True, leftovers=leftovers and not self._killed)

    def _start(self, request: dict[str, Any], streams: Sequence[int]) -> bool:
        variables = {**self._variables, "PWD": request["cwd"], **request["env"]}
        if None in request["env"].values():
            variables = {name: value for name, value in variables.items() if value is not None}
        opened, master, slave = list(streams), None, None
        streams, errors = [self._no_input, *streams][-3:], streams[-1]
        try:
            if request["terminal"]:
                rows, columns, on_terminal, echo = request["terminal"]
                master, slave = open_terminal(rows, columns, echo=echo)
                opened += (master, slave)
                streams = [slave if number in on_terminal else stream for number, stream in enumerate(streams)]
            self._leader = start(request, variables, streams, slave, self._enclosure.after_fork)
            if master is not None:
                self._channel.send(("report", None, False), [master])
        except NotStarted as failure:
            if failure.exit_code is None:
                self._channel.send(("bad request", failure.message))
            else:
                # This goes past the terminal, which would have added the carriage return.
                failure.complain(errors, b"\r\n" if request["terminal"] and 2 in on_terminal else b"\n")
                self._channel.send(("not started", failure.exit_code, True))
        finally:
            for descriptor in opened:
                os.close(descriptor)
        return bool(self._leader)

    def _next_message(self, patience: float | None) -> tuple[tuple[Any, ...], tuple[int, ...]] | None:
        received = None
        for descriptor, _ in self._poller.poll(None if patience is None else patience * 1000):
            if descriptor == self._child_died:
                os.read(descriptor, 4096)
            elif descriptor == self._lifeline:
                raise EOFError
            else:
                received = self._channel.receive()
        return received

    def _attend(self, patience: float | None) -> None:
        """Wait for a child's death, the host's word or the meter."""
        received = self._next_message(patience)
        if cap := self._meter.exceeded():
            self._cap_hit, self._killed = cap, True
            self._end_all()
        if received is None:
            return
        kind, *details = received[0]
        if kind == "report":
            self._channel.send(("report", None, False, self._enclosure.take_refusals()))
        elif details[0] == SIGKILL:
            self._killed = True
            self._end_all()
        else:
            try:
                self._enclosure.signal(-self._leader, details[0])
            except ProcessLookupError, PermissionError:
                pass

    def _reap(self, options: int = os.WNOHANG) -> bool:
        """Collect the dead, and say whether any process is left."""
        try:
            while (reaped := os.waitpid(-1, options))[0]:
                if reaped[0] == self._leader and self._exit_code is None:
                    code = os.waitstatus_to_exitcode(reaped[1])
                    self._exit_code = code if code >= 0 else 128 - code
                options = os.WNOHANG
        except ChildProcessError:
            return False
        return True

    def _end_all(self) -> None:
        self._enclosure.kill_all(self._leader)
        while self._reap(0):
            self._enclosure.kill_all(self._leader)

    def _report(self, *, finished: bool, leftovers: bool) -> None:
        refusals = self._enclosure.take_refusals()
        self._channel.send(("report", self._exit_code, finished, refusals, leftovers, self._cap_hit))
