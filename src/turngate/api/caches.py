"""What sandboxed commands wrote to tool caches, which is kept per workspace."""

import os

from turngate.errors import TurngateError
from turngate.gate.machine import own_state_folders
from turngate.gate.options import PathLike
from turngate.sandbox import scratch


def clear_caches(workspace: PathLike | None) -> bool:
    """Remove one workspace's cached writes or, with None, every workspace's. Gives whether there were any."""
    folder = None if workspace is None else os.path.realpath(workspace)
    counts = [scratch.clear_caches(state, folder) for state in own_state_folders()]
    if in_use := sum(busy for _, busy in counts):
        raise TurngateError(f"open sessions are using {in_use} of the caches, which were left; the rest are cleared")
    return any(removed for removed, _ in counts)
