"""What a sandbox keeps on disk: a session's temporary folder, and each workspace's writes to tool caches.

    <state>/sessions/<id>/tmp
    <state>/caches/<workspace>/<slot>/<cache>/{upper,work,merged}

An overlay's upper folder must not serve two mounts at once, so sessions that share a workspace take a slot each.
"""

import os
import stat
from _blake2 import blake2b

from turngate.errors import SandboxError
from turngate.policy.paths import is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from turngate.sandbox.interface import Places


def usable_state_folder(candidates: tuple[str, ...]) -> str:
    faults = []
    for folder in candidates:
        try:
            os.makedirs(folder, 0o700, exist_ok=True)
            status = os.lstat(folder)
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and os.access(folder, os.W_OK):
                return folder
            faults.append(f"{folder} is not a writable folder of this user's")
        except OSError as error:
            faults.append(f"{folder}: {error.strerror}")
    raise SandboxError(f"there is no place for temporary files ({'; '.join(faults)}); set XDG_STATE_HOME")


def folder_name(path: str) -> str:
    """Recognisable, unique, and free of the characters that mount options give a meaning to."""
    hint = "".join(char for char in os.path.basename(path) if char.isascii() and char.isalnum())
    return f"{hint[:32]}-{blake2b(os.fsencode(path), digest_size=10).hexdigest()}"


def try_lock(path: str) -> int | None:
    """Hold a folder for as long as the returned descriptor stays open."""
    import fcntl  # Here, so that Windows can import the rest.

    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        return None
    return descriptor


def take_cache_slot(state: str, workspace: str) -> tuple[str, int]:
    number = 0
    while True:
        slot = f"{state}/caches/{folder_name(workspace)}/{number}"
        os.makedirs(f"{slot}/own", 0o700, exist_ok=True)
        if (lock := try_lock(slot)) is not None:
            return slot, lock
        number += 1


def has_cached(places: Places, workspace: str, path: str) -> bool:
    return any(
        os.path.lexists(f"{slot}/{folder_name(cache)}/upper{path[len(cache) :]}")
        for cache in places.cache_variables
        if is_within(path, cache)
        for state in places.state_folders
        for slot in _entries(f"{state}/caches/{folder_name(workspace)}")
    )


def clear_caches(state: str, workspace: str | None) -> tuple[int, int]:
    """Remove one workspace's cached writes, or everyone's. Gives how many slots went, and how many are in use."""
    folders = [f"{state}/caches/{folder_name(workspace)}"] if workspace else _entries(f"{state}/caches")
    removed = [remove_unless_locked(slot) for folder in folders for slot in _entries(folder)]
    return removed.count(True), removed.count(False)


def sweep_sessions(state: str) -> None:
    """Remove the temporary folders of sessions whose helpers were killed."""
    for session in _entries(f"{state}/sessions"):
        if os.path.exists(f"{session}/tmp"):  # Which is made only once the lock is held.
            remove_unless_locked(session)


def remove_unless_locked(folder: str) -> bool:
    try:
        lock = try_lock(folder)
    except FileNotFoundError:
        return True
    if lock is None:
        return False
    remove_tree(folder)
    os.close(lock)
    return True


def remove_tree(folder: str) -> None:
    """Whatever modes and depth a command gave it, which `shutil.rmtree` does not cope with."""
    quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    for command in (["/bin/rm", "-rf"], ["/bin/chmod", "-R", "u+rwX"], ["/bin/rm", "-rf"]):
        if os.path.lexists(folder):
            os.waitpid(os.posix_spawn(command[0], [*command, "--", folder], {}, file_actions=quiet), 0)


def _entries(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    except OSError:
        return []
