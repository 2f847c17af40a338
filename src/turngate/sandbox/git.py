"""Finds a workspace's git folders, and the files that make git run code."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from turngate.policy.paths import child, is_within, lineage, parent

_SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin"
_MOST_INCLUDES = 32
_MOST_SUBMODULES = 1000
_LARGEST_SETTINGS_FILE = 1 << 20

Reader = Callable[[str], bytes]
Lister = Callable[[str], list[str]]


class Repository(NamedTuple):
    work_tree: str
    folder: str
    common: str
    """Where a linked worktree's objects, hooks and config are. Otherwise the same as `folder`."""

    @property
    def grant(self) -> dict[str, str]:
        """Each git folder, and the path whose grant opens it."""
        return {
            self.common: self.common,
            self.folder: self.common if is_within(self.folder, self.common) else self.folder,
        }


def read_small_file(path: str) -> bytes:
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            return file.read(_LARGEST_SETTINGS_FILE) or b""
    except OSError:
        return b""


def is_git_folder(path: str) -> bool:
    """The git grant lets `HEAD` be taken away, so the files that it does not open count as well."""
    if os.path.isfile(f"{path}/commondir"):
        return os.path.isfile(f"{path}/HEAD") or os.path.isfile(f"{path}/gitdir")
    if os.path.isfile(f"{path}/HEAD") and os.path.isdir(f"{path}/objects"):
        return True
    return os.path.isfile(f"{path}/config") and b"repositoryformatversion" in read_small_file(f"{path}/config")


def git_folders_around(paths: Iterable[str]) -> list[str]:
    """The outermost git folder above each path that has one."""
    found = set(filter(is_git_folder, {above for folder in set(map(parent, paths)) for above in lineage(folder)}))
    return [folder for folder in found if found.isdisjoint(lineage(folder)[1:])]


def repository_at(work_tree: str, read: Reader = read_small_file) -> Repository | None:
    folder = child(work_tree, ".git")
    if os.path.isfile(folder):
        marker, _, target = read(folder).partition(b":")
        if marker != b"gitdir":
            return None
        folder = _path_in(work_tree, target)
    elif not os.path.isdir(folder):
        return None
    folder = os.path.realpath(folder)
    common = read(f"{folder}/commondir") if os.path.exists(f"{folder}/commondir") else b"."
    return Repository(work_tree, folder, _path_in(folder, common))


def repository_around(root: str, read: Reader = read_small_file) -> Repository | None:
    return next((found for folder in lineage(root) if (found := repository_at(folder, read))), None)


def git_grant(roots: Iterable[str], home: str) -> list[str]:
    """What `allow_git` opens. A repository of dotfiles around the home folder is not the workspace's."""
    found = [repository for root in roots if (repository := repository_around(root))]
    own = [
        repository for repository in found if repository.work_tree in roots or not is_within(home, repository.work_tree)
    ]
    return sorted({path for repository in own for path in repository.grant.values() if is_git_folder(path)})


def code_paths(repository: Repository, home: str, read: Reader, links_in: Lister) -> list[str]:
    """What git takes code or settings from when it runs in this repository, and so in its submodules."""
    paths: list[str] = []
    pending, seen = [repository], {repository.folder}
    while pending and len(seen) <= _MOST_SUBMODULES:
        paths += _hooks_and_settings(current := pending.pop(), home, read, links_in)
        for _, place in submodules(current, read):
            # The list is guarded too, or one command could strike a name off it for the next.
            paths += (f"{current.work_tree}/.gitmodules", f"{place}/.git")
            if (submodule := repository_at(place, read)) and submodule.folder not in seen:
                seen.add(submodule.folder)
                pending.append(submodule)
    return paths


def submodules(repository: Repository, read: Reader) -> list[tuple[str, str]]:
    """The name and place of each, checked out or not: `git status` runs in any of them that has a `.git`."""
    listing = f"{repository.work_tree}/.gitmodules"
    if not (os.path.lexists(listing) or os.path.isdir(f"{repository.folder}/modules")):
        return []
    named = _settings(listing, read, (b"path",), r"^submodule\..*\.path$")[:_MOST_SUBMODULES]
    found = (
        (key[len("submodule.") : -len(".path")], os.path.normpath(os.path.join(repository.work_tree, path)))
        for key, path in named
    )
    return [(name, place) for name, place in found if is_within(parent(place), repository.work_tree)]


def _hooks_and_settings(repository: Repository, home: str, read: Reader, links_in: Lister) -> list[str]:
    user = os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
    pending = [f"{repository.common}/config", f"{repository.folder}/config.worktree", f"{home}/.gitconfig"]
    pending += [f"{user}/git/config", os.environ.get("GIT_CONFIG_GLOBAL") or "/etc/gitconfig"]
    paths, hooks = pending[:2], [f"{repository.common}/hooks"]
    while pending and len(paths) < _MOST_INCLUDES:
        file = pending.pop()
        for key, value in _settings(
            file, read, (b"hookspath", b"include"), r"^core\.hookspath$|^include(if\..*)?\.path$"
        ):
            base = repository.work_tree if key == "core.hookspath" else parent(file)
            if (path := os.path.normpath(os.path.join(base, value))) not in paths:
                paths.append(path)
                (hooks if key == "core.hookspath" else pending).append(path)
    # Husky points git at generated stubs, which run the scripts one folder up.
    paths += [parent(path) for path in paths if path.endswith("/.husky/_")]
    return [*paths, hooks[0], *(link for folder in hooks for link in links_in(folder))]


def _path_in(base: str, text: bytes) -> str:
    return os.path.realpath(os.path.join(base, os.fsdecode(text.strip().replace(b"\0", b""))))


def _settings(file: str, read: Reader, hints: tuple[bytes, ...], keys: str) -> list[tuple[str, str]]:
    """Read by git itself, which is worth starting only for a file that holds one of the words."""
    text = read(file)
    if not any(hint in text.lower() for hint in hints):
        return []
    import shutil
    import subprocess

    git = shutil.which("git", path=_SYSTEM_PATH) or shutil.which("git")
    if git is None:
        return []
    command = [git, "config", "--file", "-", "--no-includes", "--null", "--type=path", "--get-regexp", keys]
    output = subprocess.run(command, input=text, capture_output=True, cwd="/", check=False).stdout
    pairs = (os.fsdecode(entry).partition("\n") for entry in output.split(b"\0"))
    return [(key, value) for key, _, value in pairs if value]
