"""The one answer to "what may be done to this path?", shared by the mounts, the witness and the grants.

The helper interpreter loads this, so it imports nothing that is slow.
"""

from turngate.policy.paths import is_within, lineage

READ = "read"
WRITE = "write"
DENY = "deny"  # Configured by the user: no grant lifts it.
HIDDEN = "hidden"  # Closed by default: a grant lifts it.
CACHE = "cache"  # Writable, but the host's copy stays as it was.
PRIVATE = "private"  # Writable, and the host's copy is out of sight.
GIT = "git"  # Writable, except for what makes git run code.

WRITABLE = (WRITE, CACHE, PRIVATE)
READABLE = (READ, GIT, *WRITABLE)

GIT_DATA_FOLDERS = ("objects", "refs", "logs", "lfs")
# These take too many files for the listener to write. The others must get no symlink: git appends to a log in place.
GIT_BULK_FOLDERS = ("objects", "lfs")
GIT_CODE_NAMES = frozenset(("hooks", "config", "config.worktree", "commondir", "gitdir"))

# What programs create beside a file in order to change it safely. The list is closed, because an open one
# would let a grant of ~/.bash reach ~/.bashrc.
COMPANION_SUFFIXES = (".lock", ".tmp", ".new", ".old", "~", "-journal", "-wal", "-shm")

Glob = tuple[str, str, tuple[str, ...]]
"""A deny pattern: the folder it starts in, a regex for the path below that, and one for each name (empty for `**`)."""


class AccessTable:
    """The deepest rule that contains a path decides, a deny pattern beats every rule, and no rule means hidden."""

    def __init__(self, rules: dict[str, str], globs: tuple[Glob, ...] = ()) -> None:
        self.rules = rules
        self.globs = globs
        self._patterns = []
        if globs:
            import re

            self._patterns = [(folder, re.compile(below)) for folder, below, _ in globs]

    def rule_for(self, path: str) -> str | None:
        rules = self.rules
        while path not in rules:
            if path == "/":
                return None
            path = path.rpartition("/")[0] or "/"
        return path

    def access(self, path: str) -> str:
        if self._patterns and any(self.matches_glob(above) for above in lineage(path)):
            return DENY
        rule = self.rule_for(path)
        if rule is None:
            return HIDDEN
        access = self.rules[rule]
        if access == GIT:
            return READ if git_code_path(path, rule) else WRITE
        return access

    def matches_glob(self, path: str) -> bool:
        return any(
            path != folder and is_within(path, folder) and pattern.match(path[len(folder) :].lstrip("/"))
            for folder, pattern in self._patterns
        )

    def can_read(self, path: str) -> bool:
        return self.access(path) in READABLE

    def can_write(self, path: str) -> bool:
        return self.access(path) in WRITABLE

    def is_in_git_grant(self, path: str) -> bool:
        return self.rules.get(self.rule_for(path) or "") == GIT

    def can_place_tree(self, path: str) -> bool:
        """Whether a folder or symlink may be moved to or from `path`, which carries every name below it along."""
        rule = self.rule_for(path)
        if rule is not None and self.rules[rule] == GIT:
            return path[len(rule) + 1 :].partition("/")[0] in GIT_BULK_FOLDERS
        near = [rule for rule in self.rules if rule.startswith(path)]  # The listener asks this for every link.
        return not (near and any(self.rules[rule] not in WRITABLE and is_within(rule, path) for rule in near))


def git_code_path(path: str, git_folder: str) -> str | None:
    """The hooks folder or settings file of `git_folder`, or of one of its submodules, that `path` belongs to."""
    names = path[len(git_folder) + 1 :].split("/")
    # A submodule may be named `logs`, so only the top level can be taken to hold plain data.
    if names[0] in GIT_DATA_FOLDERS:
        return None
    for depth, name in enumerate(names):
        if (stem := name.lower().removesuffix(".lock")) in GIT_CODE_NAMES:
            return "/".join((git_folder, *names[:depth], name[: len(stem)]))
    return None


def whole_git_folder(git_folder: str) -> tuple[str, ...]:
    """The grants that together leave nothing in it to guard, since either of the inner two can run any code."""
    return git_folder, f"{git_folder}/config", f"{git_folder}/hooks"


def is_among_devices(path: str) -> bool:
    """Shared memory lies there too, but holds plain files, and can hold a workspace."""
    return is_within(path, "/dev") and not is_within(path, "/dev/shm")


def without_companion_suffix(path: str) -> str:
    for suffix in COMPANION_SUFFIXES:
        if path.endswith(suffix) and not path.endswith("/" + suffix):
            return path.removesuffix(suffix)
    return path
