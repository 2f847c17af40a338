"""What the suite's tests share."""

import os
import shlex
import stat
from pathlib import Path


def python(code):
    return f'"$PY" -c {shlex.quote(code)}'


def snapshot(*folders):
    """Everything about these trees that a command could change."""
    found = {}
    for top in folders:
        for path in (Path(top), *Path(top).rglob("*")):
            status = path.lstat()
            content = path.read_bytes() if stat.S_ISREG(status.st_mode) else None
            attributes = os.listxattr(path, follow_symlinks=False) if hasattr(os, "listxattr") else None
            found[path] = (status.st_mode, status.st_nlink, status.st_mtime_ns, content, attributes)
    return found


def ran_quietly(result):
    """The output of a call that must have worked with no denial and no question."""
    assert (result.status, result.exit_code, result.denials, result.approvals) == ("completed", 0, [], []), (
        result.model_output
    )
    assert result.attempts[0].type != "none"
    return result.stdout
