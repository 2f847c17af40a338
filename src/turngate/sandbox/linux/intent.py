"""What a refused program was really after, where the refused call alone would give the wrong question."""

from __future__ import annotations

import os

from turngate.policy import operations
from turngate.policy.paths import is_within, name_of, parent
from turngate.sandbox.linux.caller import Caller
from turngate.sandbox.linux.kernel import AT_FDCWD

# These refresh the index if they can, and give the same answer if they cannot.
_GIT_READS = frozenset((b"status", b"diff", b"describe"))
_GIT_OPTIONS_WITH_VALUE = (b"-C", b"-c", b"--git-dir", b"--work-tree")


class Intent:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def refusals(self, operation: str, path: str) -> list[tuple[str, str]]:
        """What to note for one refused call."""
        try:
            if name_of(path) == "index.lock" and self._is_git_reading():
                return []
            if operation in (operations.REMOVE, operations.REMOVE_FOLDER):
                return [(operation, path), *((operations.REMOVE_TREE, tree) for tree in self._trees_around(path))]
            if operation == operations.CREATE and operations.is_draft_name(name_of(path)):
                beside = (
                    named for named in self._operands() if parent(named) == parent(path) and os.path.isfile(named)
                )
                return [*((operations.REPLACE, named) for named in beside), (operation, path)]
        except (OSError, ValueError):  # It has gone, or hides its arguments.
            pass
        return [(operation, path)]

    def _is_git_reading(self) -> bool:
        program, *words = self._caller.arguments()
        while words and words[0].startswith(b"-"):
            del words[: 2 if words[0] in _GIT_OPTIONS_WITH_VALUE else 1]
        return program.rpartition(b"/")[2] == b"git" and bool(words) and words[0] in _GIT_READS

    def _operands(self) -> list[str]:
        words = (word for word in self._caller.arguments()[1:] if word and word[:1] != b"-")
        return [self._caller.entry(AT_FDCWD, word) for word in words]

    def _trees_around(self, path: str) -> list[str]:
        """A recursive removal stops at the deepest names, and never gets to try the folder that it was given."""
        program = self._caller.arguments()[0].rpartition(b"/")[2]
        if program == b"rm":
            return [tree for tree in self._operands() if tree != path and is_within(path, tree)]
        if program == b"find":
            return []
        # A library holds each folder open on its way down.
        held = self._caller.open_paths()
        top = parent(path)
        while top in held and parent(top) in held and top != "/":
            top = parent(top)
        return [top] if top != parent(path) else []
