"""`/tmp` and `/dev/shm`, of which a session can have no copy here. It owns the names that it adds to them."""

import os

from turngate.policy.access import HIDDEN, PRIVATE, READ, WRITE, AccessTable, Glob
from turngate.policy.paths import parent
from turngate.sandbox.linux.marks import inode

SHARED_FOLDERS = ("/tmp", "/dev/shm")


class SharedFolderTable(AccessTable):
    def __init__(self, rules: dict[str, str], globs: tuple[Glob, ...], claims: str) -> None:
        super().__init__(rules, globs)
        self._claims = claims

    def access(self, path: str) -> str:
        access = super().access(path)
        if access != PRIVATE or (folder := self.rule_for(path)) not in SHARED_FOLDERS:
            return access
        if path == folder:
            return READ
        top = f"{folder}/{path[len(folder) + 1 :].partition('/')[0]}"
        return WRITE if not os.path.lexists(top) or _is_claimed(self._claims, top) else HIDDEN

    def claim(self, path: str) -> None:
        """The session has just made this."""
        if parent(path) in SHARED_FOLDERS and self.rules.get(parent(path)) == PRIVATE and path not in self.rules:
            os.makedirs(self._claims + parent(path), exist_ok=True)
            with open(self._claims + path, "w") as claim:
                claim.write(inode(os.lstat(path)))

    def release(self, path: str) -> None:
        """It has been removed, and whoever makes that name next may get the same inode."""
        if parent(path) in SHARED_FOLDERS and os.path.exists(self._claims + path):
            os.unlink(self._claims + path)


def claimed_paths(claims: str) -> list[str]:
    folders = [folder for folder in SHARED_FOLDERS if os.path.isdir(claims + folder)]
    paths = (f"{folder}/{name}" for folder in folders for name in os.listdir(claims + folder))
    return [path for path in paths if _is_claimed(claims, path)]


def _is_claimed(claims: str, path: str) -> bool:
    try:
        with open(claims + path) as claim:
            return claim.read() == inode(os.lstat(path))
    except OSError:
        return False
