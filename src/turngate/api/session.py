"""The blocking session."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from turngate.api.base import BaseSession
from turngate.api.signatures import CallOptions, ShellOptions, TurnOptions, split_shell_options
from turngate.gate.records import Result
from turngate.policy.approval import Decision
from turngate.policy.turn import Turn


class Session(BaseSession):
    """Safe to use from several threads, and from inside a running event loop, which a call then blocks."""

    def call(
        self, tool: str, input: Mapping[str, Any], call_id: str | None = None, **options: Unpack[CallOptions]
    ) -> Result:
        gate = self._gate
        return gate.run(gate.new_call(tool, input, call_id, **options))

    def shell(self, command: str | Sequence[str], **options: Unpack[ShellOptions]) -> Result:
        input, call_id, call_options = split_shell_options(command, options)
        return self.call("shell", input, call_id, **call_options)

    def apply_patch(self, patch: str, call_id: str | None = None, **options: Unpack[CallOptions]) -> Result:
        return self.call("apply_patch", {"patch": patch}, call_id, **options)

    def resume(self, approval_id: str, decision: Decision | str) -> Result:
        """Carry on with a call that was deferred. Each question is answered once."""
        return self._gate.resume(self._gate.claim(approval_id, decision), decision)

    def start_turn(self, **options: Unpack[TurnOptions]) -> Turn:
        """What is given holds for later turns too."""
        return self._start_turn(**options)

    def cancel(self, call_id: str | None = None, *, reason: str | None = None) -> None:
        """End one call, or all that are running or deferred, from any thread. A `reason` marks it as the host's."""
        self._gate.cancel(call_id, reason)

    def end_job(self, job_id: int) -> None:
        self._gate.jobs.end(job_id)

    def close(self, *, wait: bool = True) -> None:
        """End every process of the session and remove its temporary files. A program about to exit need not wait."""
        self._gate.close(wait=wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
