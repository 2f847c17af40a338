"""Keeps turngate's own imports away from folders that a sandboxed command can write.

`python agent.py` puts the script's folder first on `sys.path`, and that is often the workspace. turngate imports
modules on first need, so a command could leave a `json.py` there for it to run outside the sandbox.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

from turngate.policy.access import WRITE, AccessTable

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class _Finder:
    """It leaves the host program's own imports as they are."""

    def __init__(self) -> None:
        self.writable: frozenset[str] = frozenset()

    def find_spec(self, name: str, path: Sequence[str] | None = None, _: object = None) -> ModuleSpec | None:
        if path is not None or not self._is_for_turngate():
            return None
        safe = [entry for entry in sys.path if os.path.realpath(entry) not in self.writable]
        if (spec := PathFinder.find_spec(name, safe)) is None and PathFinder.find_spec(name):
            # The standard library tries names that it expects to be missing, such as `msvcrt`.
            raise ModuleNotFoundError(f"No module named {name!r} outside the sandbox's reach", name=name)
        return spec

    def _is_for_turngate(self) -> bool:
        """Whether the nearest caller that is either turngate's or the workspace's is turngate's."""
        theirs = tuple(os.path.join(folder, "") for folder in self.writable)
        frame = sys._getframe(2)
        while not (file := frame.f_code.co_filename).startswith(_PACKAGE):
            is_library = file.startswith(("<frozen", sys.prefix, sys.base_prefix))
            if frame.f_back is None or (not is_library and os.path.realpath(file).startswith(theirs)):
                return False
            frame = frame.f_back
        return True


_finder = _Finder()


def distrust_writable_folders(table: AccessTable) -> None:
    """Call it before a command runs under this table."""
    writable = {folder for folder in map(os.path.realpath, sys.path) if table.access(folder) == WRITE}
    if not writable <= _finder.writable:
        _finder.writable |= writable
        if _finder not in sys.meta_path:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), _finder)
