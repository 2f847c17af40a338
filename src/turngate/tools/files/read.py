"""One call of `read_file`."""

from binascii import b2a_base64
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from turngate.errors import InputError
from turngate.gate.attempt import SandboxAttempt
from turngate.gate.call import Call
from turngate.gate.inputs import required, whole_number
from turngate.gate.tool import Action, Outcome
from turngate.policy import operations
from turngate.policy.decisions import NeedsApproval, Requirement, Skip
from turngate.sandbox.evidence import confirmed_refusals, is_in_the_hosts_tmp
from turngate.tools.files.access import MOST_BYTES, explain, located, look
from turngate.tools.files.tool import chosen_encoding


class ReadAction(Action):
    def __init__(self, input: Mapping[str, Any], call: Call) -> None:
        self._turn = call.turn
        self._path = located("`path`", input.get("path") or required(input, "path", str), call.turn.cwd)
        self._encoding = chosen_encoding(input)
        most = whole_number(input, "max_bytes")
        if most is not None and most < 0:
            raise InputError("`max_bytes` cannot be negative")
        self._most = MOST_BYTES if most is None else min(most, MOST_BYTES)

    def requirement(self) -> Requirement:
        """As for a command that is known to only read."""
        return NeedsApproval() if self._turn.approval.name == "untrusted" and not self._turn.confined else Skip()

    def approval_keys(self) -> Sequence[Hashable]:
        return [self._path]

    def run(self, attempt: SandboxAttempt) -> Outcome:
        (seen,) = look(attempt, [(self._path, self._most)])
        survey, is_out_of_reach = attempt.survey, seen.error in ("ENOENT", "EACCES")
        if survey and (
            not survey.table.can_read(seen.real) or (is_out_of_reach and is_in_the_hosts_tmp(seen.real, survey))
        ):
            if refusals := confirmed_refusals([(operations.READ, seen.real)], (), attempt.cwd, survey):
                complaint = explain(self._path, "EACCES")
                return Outcome(1, stderr=f"{complaint}\n", refusals=refusals, data={"errno": "EACCES"})
            return self._failed(seen.error or "EACCES")
        if seen.content is None:
            return self._failed(seen.error or "EIO")
        if self._encoding == "base64":
            return Outcome(stdout=b2a_base64(seen.content, newline=False).decode())
        try:
            return Outcome(stdout=seen.content.decode())
        except UnicodeDecodeError:
            return self._failed("EILSEQ")

    def _failed(self, error: str) -> Outcome:
        reason = explain(self._path, error) + (f"; the limit is {self._most} bytes" if error == "EFBIG" else "")
        return Outcome(1, status="failed", reason=reason, data={"errno": error})
