"""One call of `write_file`."""

from binascii import a2b_base64
from collections.abc import Mapping
from typing import Any, NoReturn

from turngate.errors import InputError
from turngate.gate.attempt import SandboxAttempt
from turngate.gate.call import Call
from turngate.gate.inputs import required
from turngate.gate.tool import Outcome
from turngate.text import printable
from turngate.tools.files import diffs
from turngate.tools.files.access import CONFLICT, MOST_BYTES, Change, Failure, Seen, commit, explain, located, look
from turngate.tools.files.changing import FileChangeAction, failed
from turngate.tools.files.content import Content
from turngate.tools.files.tool import chosen_encoding

_WRITABLE_DESPITE = (None, "ENOENT", "EFBIG", "EACCES")


class WriteAction(FileChangeAction):
    def __init__(self, input: Mapping[str, Any], call: Call) -> None:
        super().__init__(call)
        self._path = located("`path`", input.get("path") or required(input, "path", str), call.turn.cwd)
        self._content = self._read_content(input)
        if len(self._content) > MOST_BYTES:
            self._refuse("EFBIG", f"`content` is larger than {MOST_BYTES >> 20} MiB")
        self._seen = seen = self._look(self.preview)
        if seen.error not in _WRITABLE_DESPITE and not self.is_hidden(seen.real):
            self._refuse(seen.error or "EIO")
        self.will_touch({seen.real: seen})
        call.result.data = {"errno": "EACCES"}  # It stands if the call is refused before any attempt.

    def describe_changes(self) -> dict[str, dict[str, Any]]:
        seen, content = self._seen, self._content
        hidden = self.is_hidden(seen.real)
        before = seen.content if diffs.is_showable(seen.content) and not hidden else None
        if diffs.is_showable(content):
            diff = diffs.describe(before, Content([content]))["diff"]
        else:
            diff = diffs.not_shown(f"{len(content)} bytes, binary or too many to show")
        if before is None and (hidden or seen.stamp):
            diff = diffs.not_shown("this replaces all that the file holds") + diff
        return {seen.real: {"type": "update" if hidden or seen.stamp else "add", "diff": diff}}

    def carry_out(self, attempt: SandboxAttempt) -> Outcome:
        path, self.call.result.data = self._seen.real, {}
        seen = self._look(attempt) if self.is_hidden(path) else self._seen
        if seen.real != path or seen.error not in _WRITABLE_DESPITE:
            return failed(Failure(path, seen.error if seen.real == path and seen.error else CONFLICT))
        expected = seen.version if self.was_reviewed else ...
        change = Change(path, Content([self._content]), expected, path if seen.stamp else None)
        if failure := commit(attempt, [change]):
            return failed(failure)
        return Outcome(stdout=f"Wrote {len(self._content)} bytes to {printable(path)}\n")

    def _look(self, attempt: SandboxAttempt) -> Seen:
        """At the file that the path leads to."""
        (seen,) = look(attempt, [(self._path, diffs.MOST_BYTES_SHOWN)])
        return seen if seen.name == seen.real else look(attempt, [(seen.real, diffs.MOST_BYTES_SHOWN)])[0]

    def _read_content(self, input: Mapping[str, Any]) -> bytes:
        """Bytes are written as they are, whatever `encoding` says."""
        content, encoding = input.get("content"), chosen_encoding(input)
        if isinstance(content, bytes | bytearray | memoryview):
            return bytes(content)
        text = required(input, "content", str)
        try:
            return a2b_base64("".join(text.split()), strict_mode=True) if encoding == "base64" else text.encode()
        except ValueError as error:
            self._refuse("EILSEQ", f"`content` is not valid as {encoding}: {error}")

    def _refuse(self, error: str, message: str | None = None) -> NoReturn:
        self.call.result.data = {"errno": error}
        raise InputError(message or explain(self._path, error))
