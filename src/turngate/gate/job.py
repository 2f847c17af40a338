"""One command that has outlived its call, and the thread that keeps its bytes moving."""

import re
from collections import deque
from threading import Condition, Thread
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from turngate.gate.records import Attempt
    from turngate.policy.permissions import Permissions
    from turngate.sandbox.execution import Execution
    from turngate.sandbox.interface import Confinement
    from turngate.sandbox.proxy.questions import HeldConnection

_SLICE_SECONDS = 0.1
_MOST_HELD = 32
_LONGEST_PROMPT = 256
_COMMAND_PROMPT = r"(?is)(?!.*(?:pass|secret|token|key|\bpin\b)).*(?:[$#%>]|\A\.\.\.) "
_SHELL = r"(?:\S*/)?(?:ba|da|z)?sh(?: -\S+)*"


class Origin(NamedTuple):
    """How `exec_command` started a job."""

    call_id: str
    command: str | list[str]
    attempt: Attempt
    permissions: Permissions
    base: Confinement | None
    """What its turn gave to every command, without the grants that the user gave to this one."""
    escalated: bool
    """Whether it was let out of its turn's sandbox."""


class Job:
    """Its thread alone waits on the execution. A poll, from any thread, only looks at what has gathered."""

    def __init__(self, job_id: int, execution: Execution, origin: Origin | None) -> None:
        self.id = job_id
        self.execution = execution
        self.origin = origin
        self.ended = False
        self.fault: str | None = None
        """Why the command was lost."""
        self.exit_was_told = execution.exit_code is not None
        self.unfinished_line = ""
        """The input since its last line break."""
        self.unfinished_characters = (b"", b"")
        """The first bytes of a character of which each stream has yet to give the rest."""
        self.prompt = b""
        """The unfinished line of output that was last handed on, until a line is sent in reply."""
        self._held: deque[HeldConnection] = deque()
        self._changed = Condition()
        self._wants_refresh = False
        execution.on_output = None
        self._thread = Thread(target=self._pump, name=f"turngate-job-{job_id}", daemon=True)
        self._thread.start()

    @property
    def has_exit_to_tell(self) -> bool:
        return self.ended or (not self.exit_was_told and self._first_process_is_gone())

    @property
    def awaits_a_command(self) -> bool:
        """Whether it shows the prompt of a shell or interpreter, or is a shell that has no terminal to prompt on."""
        if self.prompt or self.execution.command.terminal:
            return bool(re.fullmatch(_COMMAND_PROMPT, self.prompt.decode(errors="replace")))
        command = self.origin.command if self.origin else ""
        return isinstance(command, str) and bool(re.fullmatch(_SHELL, command))

    def note_output(self, data: bytes) -> None:
        if data:
            self.prompt = (self.prompt + data[-_LONGEST_PROMPT:]).rpartition(b"\n")[2][-_LONGEST_PROMPT:]

    def wait(self, seconds: float) -> HeldConnection | None:
        """Until it exits, that long has passed, or a connection needs an answer, which is returned."""
        with self._changed:
            self._changed.wait_for(lambda: self._held or self.has_exit_to_tell, seconds)
            return self._held.popleft() if self._held else None

    def refresh(self) -> None:
        """Have the sandbox hand over what it has refused so far."""
        with self._changed:
            self._wants_refresh = True
            self._changed.wait_for(lambda: self.ended or not self._wants_refresh)

    def join(self) -> None:
        self._thread.join()

    def _first_process_is_gone(self) -> bool:
        return self.execution.exit_code is not None and self.execution.command.keep_background

    def _pump(self) -> None:
        execution = self.execution
        try:
            while not execution.finished:
                held = execution.wait(_SLICE_SECONDS, until_finished=True)
                if refreshing := self._wants_refresh and not execution.finished:
                    execution.refresh()
                with self._changed:
                    self._wants_refresh &= not refreshing
                    if held:
                        self._hold(held)
                    self._changed.notify_all()
        except Exception as error:
            self.fault = str(error)
        finally:
            execution.close()
            with self._changed:
                self.ended = True
                self._held.clear()
                self._changed.notify_all()

    def _hold(self, held: HeldConnection) -> None:
        # What a shell call left behind may never be polled, so it would wait for ever.
        if self.origin and len(self._held) < _MOST_HELD:
            self._held.append(held)
        else:
            held.answer(False)
