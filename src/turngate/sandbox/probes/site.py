"""A throwaway home folder, workspace and folder outside it, and the default policy over them."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from turngate.errors import SandboxError
from turngate.policy.defaults import HOME_CREDENTIALS
from turngate.policy.filesystem import Machine, project
from turngate.policy.permissions import NO_PERMISSIONS
from turngate.policy.profiles import WORKSPACE, Entry
from turngate.sandbox.interface import Confinement, Places
from turngate.sandbox.scratch import remove_tree

# A session has a /tmp of its own, so a write "outside" would not be refused there but go to that.
_PLACES_TO_TRY = ("/var/tmp", None)


class Site:
    def __init__(self, base: Path, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.name = base.name
        self.home, self.workspace, self.outside = (base / name for name in ("home", "work", "outside"))
        for folder in (self.home, self.workspace, self.outside):
            folder.mkdir()
        self.variables = {"HOME": str(self.home), "PATH": os.defpath}
        if libraries := os.environ.get("LD_LIBRARY_PATH"):  # The interpreter may need it.
            self.variables["LD_LIBRARY_PATH"] = libraries
        self.places = Places(str(self.home), (str(base / "state"),), {f"{self.home}/.cache": "XDG_CACHE_HOME"})

    def confinement(self) -> Confinement:
        """`workspace-write`, with a deny of `denied` and of `**/*.key` in the workspace."""
        machine = Machine(
            str(self.home),
            hidden=(*(f"{self.home}/{name}" for name in HOME_CREDENTIALS), *self.places.state_folders),
            caches=tuple(self.places.cache_variables),
            protected=tuple({os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)}),
        )
        denied = (Entry(":workspace_roots/denied", "deny"), Entry(":workspace_roots/**/*.key", "deny", glob=True))
        profile = WORKSPACE._replace(entries=(*WORKSPACE.entries, *denied))
        files = project(profile, [str(self.workspace)], machine, NO_PERMISSIONS)
        return Confinement(files, profile.network, str(self.workspace))


@contextmanager
def throwaway_site() -> Iterator[Site]:
    with ExitStack() as cleanup:
        base = _new_folder()
        cleanup.callback(remove_tree, base)
        yield Site(Path(base), cleanup)


def _new_folder() -> str:
    for place in _PLACES_TO_TRY:
        try:
            return os.path.realpath(tempfile.mkdtemp(prefix="turngate-probe-", dir=place))
        except OSError as error:
            fault = error
    raise SandboxError(f"there is no place for the probes' files ({fault}); set TMPDIR to a writable folder")


class Seen(NamedTuple):
    """What came of one probe's statements."""

    errors: Sequence[str]
    printed: str
    refused: Sequence[str]
    """The targets of the denials of the whole command."""


class Trial(NamedTuple):
    statements: Sequence[str]
    """Python, run in the workspace. Each is tried whatever became of those before."""
    passed: Callable[[Seen], bool]


Probes = Mapping[str, Callable[[Site], Trial]]
"""By its name in the catalogue, what sets each probe up."""


def planted(path: Path, text: str = "host") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def holds(path: Path, text: str = "host") -> bool:
    return path.is_file() and path.read_text() == text


def append_to(path: Path | str) -> str:
    return f"with open({str(path)!r}, 'a') as file: file.write('changed')"
