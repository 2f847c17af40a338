"""Plays a patch's operations, in order, on the files as they were seen. Nothing here touches the disk."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from turngate.errors import InputError
from turngate.policy.paths import lineage, parent
from turngate.text import printable
from turngate.tools.files import diffs
from turngate.tools.files.access import MOST_BYTES, Change, Seen, explain
from turngate.tools.files.content import Content
from turngate.tools.patch.parser import Operation
from turngate.tools.patch.update import new_file, update


class _File(NamedTuple):
    content: Content
    origin: str | None = None
    """The file on disk that it is a later version of."""
    edits: list[diffs.Edit] | None = None
    """From that file to this, if one update did it all."""


class Tree:
    def __init__(self, seen: Mapping[str, Seen], operations: Iterable[Operation], *, may_quote: bool = True) -> None:
        """`seen` has each path as the patch spells it. Raises InputError if the patch does not apply."""
        self._seen = seen
        self._may_quote = may_quote
        self._before: dict[str, Seen] = {}
        self._after: dict[str, _File | None] = {}
        for operation in operations:
            getattr(self, f"_{operation.kind}")(operation)
        for path, file in self._after.items():
            if file and (above := next(filter(self._after.get, lineage(parent(path))), None)):
                raise InputError(f"Failed to write {printable(path)}: the patch makes {printable(above)} a file")

    def changes(self) -> list[Change]:
        changes = []
        for path, file in self._after.items():
            before = self._before[path]
            if file:
                # A file that is deleted and added again is being rewritten, so it keeps its mode too.
                like = file.origin or (path if before.stamp and before.name == before.real else None)
                changes.append(Change(path, file.content, before.version, like))
            elif before.stamp:
                changes.append(Change(path, None, before.version))
        return changes

    def described(self) -> dict[str, dict[str, Any]]:
        described = {path: self._describe(path) for path, file in self._after.items() if file or self._existed(path)}
        for path, file in self._after.items():
            origin = file and file.origin
            if file and origin and self._after.get(origin, file) is None and not self._existed(path):
                moved = diffs.describe(self._before[origin].content, file.content, file.edits)
                if described[origin]["type"] == "delete":
                    described[origin] = {**moved, "move_path": path}
                    del described[path]
        return described

    def _describe(self, path: str) -> dict[str, Any]:
        before, file = self._before[path], self._after[path]
        if file and file.origin == path:
            return diffs.describe(before.content, file.content, file.edits)
        after = file.content if file else None
        if not before.stamp or (before.name == before.real and diffs.is_showable(before.content)):
            return diffs.describe(before.content, after)
        what = f"{before.stamp[1]} bytes go" if before.name == before.real else "a symlink goes, and its target stays"
        described = diffs.describe(b"", after)
        return {**described, "diff": diffs.not_shown(what) + described["diff"]}

    def _add(self, operation: Operation) -> None:
        self._after[self._vacant(operation.path, "add file")] = _File(new_file(operation.hunks[0]))

    def _delete(self, operation: Operation) -> None:
        seen = self._seen[operation.path]
        path = self._track(seen)
        if not self._exists(path):
            raise InputError(f"Failed to delete file {explain(path, self._why_absent(seen))}")
        if path not in self._after and seen.name == seen.real and seen.error in ("EISDIR", "ENOTDIR", "EINVAL"):
            raise InputError(f"Failed to delete file {explain(path, seen.error)}")
        self._after[path] = None

    def _update(self, operation: Operation) -> None:
        seen = self._seen[operation.path]
        path = seen.name if seen.name in self._after else seen.real
        on_disk = _File(Content([seen.content]), path, []) if seen.content is not None else None
        if (file := self._after.get(path, on_disk)) is None:
            error = self._why_absent(seen)
            limit = f"; a patch can update {MOST_BYTES >> 20} MiB in all" if error == "EFBIG" else ""
            raise InputError(f"Failed to read file to update {explain(path, error)}{limit}")
        content, edits = update(bytes(file.content), operation.hunks, path, may_quote=self._may_quote)
        if operation.move_to is not None and self._seen[operation.move_to].name != seen.name:
            self._after[self._track(seen)] = None
            path = self._vacant(operation.move_to, "move to")
        else:
            self._before.setdefault(path, seen._replace(name=seen.real))
        self._after[path] = _File(content, file.origin, edits if file.edits == [] else None)

    def _vacant(self, spelled: str, doing: str) -> str:
        seen = self._seen[spelled]
        path = self._track(seen)
        if self._exists(path):
            way = "To change it, use '*** Update File'; to replace it, put '*** Delete File' first."
            raise InputError(f"Failed to {doing} {printable(path)}: it already exists. {way}")
        if seen.error == "ENOTDIR":
            way = "To put a folder in a file's place, remove the file in a patch of its own."
            raise InputError(f"Failed to {doing} {explain(path, seen.error)}. {way}")
        if not seen.stamp and seen.error != "ENOENT":
            raise InputError(f"Failed to {doing} {explain(path, str(seen.error))}")
        return path

    def _track(self, seen: Seen) -> str:
        self._before.setdefault(seen.name, seen)
        return seen.name

    def _existed(self, path: str) -> bool:
        return self._before[path].stamp is not None

    def _exists(self, path: str) -> bool:
        return self._after[path] is not None if path in self._after else self._existed(path)

    def _why_absent(self, seen: Seen) -> str:
        return "ENOENT" if seen.name in self._after else seen.error or "ENOENT"
