"""The refusal for a platform that has no sandbox."""

import sys

from turngate.errors import SandboxError

RUNS_COMMANDS = sys.platform != "win32"
"""Even a command that nothing confines is started by a helper, which needs POSIX."""


def unsupported() -> SandboxError:
    container = "inside a Linux container, where `--sandbox external-sandbox` leaves the confining to the container"
    if RUNS_COMMANDS:
        return SandboxError(
            f"there is no sandbox for {sys.platform}, so nothing was run. Run turngate on Linux (WSL 2 on Windows), "
            f"or {container}"
        )
    return SandboxError(
        f"turngate cannot run commands on native Windows, so nothing was run. Run it in WSL 2 (`wsl --install`), "
        f"or {container}"
    )
