"""Arithmetic on absolute, normalised paths. The helper interpreter loads this, so it imports nothing slow."""

import sys

if sys.platform == "win32":  # Where a policy is explained, and never enforced.

    def is_within(path: str, folder: str) -> bool:
        path, folder = (each.replace("\\", "/").rstrip("/").lower() + "/" for each in (path, folder))
        return folder == "/" or path.startswith(folder)

else:

    def is_within(path: str, folder: str) -> bool:
        """Whether `path` is `folder` or lies below it."""
        return path == folder or folder == "/" or path.startswith(folder + "/")


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def child(folder: str, name: str) -> str:
    return f"/{name}" if folder == "/" else f"{folder}/{name}"


def lineage(path: str) -> list[str]:
    """The path, then each folder above it, ending with the root."""
    paths = [path]
    while path != "/":
        paths.append(path := parent(path))
    return paths
