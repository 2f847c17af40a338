"""Reading the audit trail."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from turngate.gate.options import PathLike
from turngate.policy.paths import is_within


def read_audit(
    folder: PathLike | None = None, *, below: PathLike = "/", on_fault: Callable[[str], None]
) -> Iterator[dict[str, Any]]:
    """The calls made in or below a folder, from the usual trail or a given one. `on_fault` hears of damaged lines."""
    # Here, so that Windows can import the rest.
    from turngate.gate.audit.reading import read_entries
    from turngate.gate.audit.trail import default_folders

    top = os.path.realpath(below)
    for trail in [os.fspath(folder)] if folder else filter(_is_own, default_folders()):
        yield from (entry for entry in read_entries(trail, on_fault) if is_within(entry["cwd"], top))


def _is_own(folder: str) -> bool:
    """The spare state folder is in a place where anyone could have made it."""
    return os.path.isdir(folder) and os.stat(folder).st_uid == os.geteuid()
