"""One call of `apply_patch`: checked against the files before any question, and written after it."""

from collections.abc import Mapping
from typing import Any

from turngate.errors import InputError
from turngate.gate.attempt import SandboxAttempt
from turngate.gate.call import Call
from turngate.gate.tool import Outcome
from turngate.text import printable
from turngate.tools.files import diffs
from turngate.tools.files.access import CONFLICT, MOST_BYTES, Failure, Seen, commit, located, look
from turngate.tools.files.changing import FileChangeAction, failed
from turngate.tools.patch.parser import Operation, parse
from turngate.tools.patch.tree import Tree

_LETTERS = {"add": "A", "update": "M", "delete": "D"}


class PatchAction(FileChangeAction):
    cwd: str

    def __init__(self, text: str, cwd: str, call: Call) -> None:
        super().__init__(call)
        self.cwd = cwd
        self._operations = parse(text)
        if cwd != call.turn.cwd:
            self._check_folder()
        self._seen = self._look(self.preview)
        # What the sandbox hides can be checked only once it has been granted.
        self._unchecked: list[Operation] = []
        checked, unknown = [], set()
        for operation in self._operations:
            paths = self._involved(operation)
            if any(path in unknown or self.is_hidden(path) for path in paths):
                unknown.update(paths)
                self._unchecked.append(operation)
            else:
                checked.append(operation)
        self._tree = Tree(self._seen, checked)
        written = {path: seen for operation in self._operations for path, seen in self._written(operation).items()}
        self.will_touch(written, [path for path in unknown if path not in written])

    def describe_changes(self) -> dict[str, dict[str, Any]]:
        described = self._tree.described()
        for operation in self._unchecked:
            path, *moved = self._written(operation)
            lines = (line for hunk in operation.hunks for line in (f"@@ {hunk.anchor or ''}".rstrip(), *hunk.lines))
            earlier = described.get(path, {})
            diff = earlier.get("diff", "") + diffs.not_shown(
                f"{operation.kind}, not checked: it involves a hidden file"
            )
            described[path] = {
                **earlier,
                "type": operation.kind,
                "diff": diff + "".join(f"{line}\n" for line in lines),
                **({"move_path": moved[0]} if moved else {}),
            }
        return described

    def carry_out(self, attempt: SandboxAttempt) -> Outcome:
        try:
            failure = self._start_afresh(attempt) if self._unchecked else commit(attempt, self._tree.changes())
            if failure and failure.error == CONFLICT and not (self.was_reviewed or failure.stuck):
                failure = self._start_afresh(attempt)
        except InputError as error:
            return Outcome(1, status="failed", reason=str(error))
        if failure:
            return failed(failure)
        listed = (
            f"{letter} {printable(operation.move_to or operation.path)}\n"
            for kind, letter in _LETTERS.items()
            for operation in self._operations
            if operation.kind == kind
        )
        return Outcome(stdout="Success. Updated the following files:\n" + "".join(listed))

    def _check_folder(self) -> None:
        """A mistyped one would be created, with the new files in it."""
        (seen,) = look(self.preview, [(f"{self.cwd}/", 0)])
        if seen.stamp is None and not self.is_hidden(seen.real):
            raise InputError(f"cannot use {printable(self.cwd)} as the working folder: there is no such folder")

    def _start_afresh(self, attempt: SandboxAttempt) -> Failure | None:
        """For files that were hidden, or that a call beside this one has just changed."""
        seen = self._look(attempt)
        for spelled, now in seen.items():
            then = self._seen[spelled]
            reviewed = self.was_reviewed and not self.is_hidden(then.real)
            if (now.name, now.real) != (then.name, then.real) or (reviewed and now.version != then.version):
                return Failure(then.real, CONFLICT)
        return commit(attempt, Tree(seen, self._operations, may_quote=not self._unchecked).changes())

    def _look(self, attempt: SandboxAttempt) -> dict[str, Seen]:
        limits: dict[str, int] = {}
        for operation in self._operations:
            most = MOST_BYTES if operation.kind == "update" else diffs.MOST_BYTES_SHOWN
            limits[operation.path] = max(most, limits.get(operation.path, 0))
            if operation.move_to is not None:
                limits.setdefault(operation.move_to, diffs.MOST_BYTES_SHOWN)
        wanted = [(located("a path in the patch", path, self.cwd), most) for path, most in limits.items()]
        return dict(zip(limits, look(attempt, wanted), strict=True))

    def _written(self, operation: Operation) -> Mapping[str, Seen]:
        """An update writes through a symlink. Everything else acts on the link itself."""
        seen = self._seen[operation.path]
        if operation.move_to is not None and (target := self._seen[operation.move_to]).name != seen.name:
            return {seen.name: seen, target.name: target}
        return {seen.real if operation.kind == "update" else seen.name: seen}

    def _involved(self, operation: Operation) -> list[str]:
        return [*self._written(operation), *([self._seen[operation.path].real] if operation.kind == "update" else [])]
