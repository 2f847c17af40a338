"""The listener's handlers for calls that change a file's size, mode, owner, times or attributes."""

import errno
import os
from _struct import pack, unpack

from turngate.policy import operations
from turngate.policy.access import READ
from turngate.sandbox.linux.caller import Caller
from turngate.sandbox.linux.delegate import Delegate, Opened
from turngate.sandbox.linux.file_guard import GO_ON, PERFORM, FileGuard
from turngate.sandbox.linux.kernel import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW
from turngate.sandbox.linux.witness import Witness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from turngate.sandbox.linux.witness import Handler

_LARGEST_ATTRIBUTE = 1 << 16
_FOLLOWS, _ON_LINK = -1, -2

# For each call: the change it makes; the index of its descriptor, of its path, and of its flags; and where the
# change's own arguments start.
_CALLS: dict[str, tuple[str, int | None, int | None, int, int]] = {
    "truncate": ("size", None, 0, _FOLLOWS, 1),
    "chmod": ("mode", None, 0, _FOLLOWS, 1),
    "fchmod": ("mode", 0, None, _FOLLOWS, 1),
    "fchmodat": ("mode", 0, 1, _FOLLOWS, 2),
    "fchmodat2": ("mode", 0, 1, 3, 2),
    "chown": ("owner", None, 0, _FOLLOWS, 1),
    "lchown": ("owner", None, 0, _ON_LINK, 1),
    "fchown": ("owner", 0, None, _FOLLOWS, 1),
    "fchownat": ("owner", 0, 1, 4, 2),
    "utime": ("seconds", None, 0, _FOLLOWS, 1),
    "utimes": ("microseconds", None, 0, _FOLLOWS, 1),
    "futimesat": ("microseconds", 0, 1, _FOLLOWS, 2),
    "utimensat": ("nanoseconds", 0, 1, 3, 2),
    "setxattr": ("set", None, 0, _FOLLOWS, 1),
    "lsetxattr": ("set", None, 0, _ON_LINK, 1),
    "fsetxattr": ("set", 0, None, _FOLLOWS, 1),
    "removexattr": ("unset", None, 0, _FOLLOWS, 1),
    "lremovexattr": ("unset", None, 0, _ON_LINK, 1),
    "fremovexattr": ("unset", 0, None, _FOLLOWS, 1),
    "removexattrat": ("unset", 0, 1, 2, 3),
    "setxattrat": ("other", 0, 1, 2, 3),
    "file_setattr": ("other", 0, 1, 4, 2),
    "ioctl": ("other", 0, None, _FOLLOWS, 1),
}


class AttributeCalls:
    def __init__(self, witness: Witness, guard: FileGuard, delegate: Delegate) -> None:
        self._caller = witness.caller
        self._guard = guard
        self._delegate = delegate
        witness.handlers |= {name: self._handler(*layout) for name, layout in _CALLS.items()}

    def _handler(self, change: str, folder_at: int | None, path_at: int | None, flags_at: int, first: int) -> Handler:
        caller, guard, perform = self._caller, self._guard, getattr(self, f"_change_{change}")
        operation = operations.MODIFY if change == "size" else operations.ATTRIBUTES

        def handle(*arguments: int) -> int | None:
            folder = AT_FDCWD if folder_at is None else arguments[folder_at]
            raw = caller.string(arguments[path_at]) if path_at is not None and arguments[path_at] else b""
            follow = flags_at == _FOLLOWS or (flags_at >= 0 and not arguments[flags_at] & AT_SYMLINK_NOFOLLOW)
            whole = caller.whole(folder, raw) if raw else caller.anchor(folder)[:-1]
            is_plain = guard.has_mounts and not whole.startswith((b"/proc/self", b"/dev/"))
            if is_plain and os.access(whole, os.W_OK, follow_symlinks=follow):
                return None
            if path_at is not None:
                _check_path(raw, arguments[path_at], folder, arguments[flags_at] if flags_at >= 0 else 0)
            path = caller.resolve(folder, raw, follow=follow)
            if not path.startswith("/"):
                return (
                    None
                    if guard.has_mounts
                    else _on_nameless(caller, path, lambda own: perform(own, *arguments[first:]))
                )
            if change == "unset" and guard.table.access(path) == READ:
                os.getxattr(path, caller.string(arguments[first]), follow_symlinks=False)  # It may not be there.
            if (verdict := guard.judge(operation, path)) == PERFORM:
                perform(path, *arguments[first:])
                return 0
            return None if guard.has_mounts else _without_effect(path, verdict)

        return handle

    def _change_size(self, path: str, size: int, *_: int) -> None:
        self._delegate.change(path, "truncate", size)

    def _change_mode(self, path: str, mode: int, *_: int) -> None:
        self._delegate.change(path, "fchmodat", mode & 0o7777, with_folder=True)

    def _change_owner(self, path: str, user: int, group: int, *_: int) -> None:
        self._delegate.change(path, "fchownat", user, group, 0, with_folder=True)

    def _change_seconds(self, path: str, address: int, *_: int) -> None:
        self._change_times(path, address, 16, lambda read, written: (read, 0, written, 0))

    def _change_microseconds(self, path: str, address: int, *_: int) -> None:
        self._change_times(path, address, 32, lambda a, b, c, d: (a, _in_nanoseconds(b), c, _in_nanoseconds(d)))

    def _change_nanoseconds(self, path: str, address: int, *_: int) -> None:
        self._change_times(path, address, 32, lambda *times: times)

    def _change_times(self, path: str, address: int, size: int, convert: Callable[..., tuple[int, ...]]) -> None:
        times = pack("4q", *convert(*unpack(f"{size // 8}q", self._caller.memory(address, size)))) if address else None
        self._delegate.change(path, "utimensat", times, 0, with_folder=True)

    def _change_set(self, path: str, name: int, value: int, size: int, flags: int, *_: int) -> None:
        if size > _LARGEST_ATTRIBUTE:
            raise OSError(errno.E2BIG, "the attribute is too large")
        self._delegate.change(
            path, "setxattr", self._caller.string(name), self._caller.memory(value, size), size, flags
        )

    def _change_unset(self, path: str, name: int, *_: int) -> None:
        self._delegate.change(path, "removexattr", self._caller.string(name))

    def _change_other(self, *_: object) -> None:
        raise OSError(errno.EOPNOTSUPP, "not done on a command's behalf")


def _check_path(raw: bytes, address: int, folder: int, flags: int) -> None:
    """Only a flag, or no path at all beside a descriptor, makes a call mean the descriptor's own file."""
    if flags & 0xFFFFFFFF & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH):
        raise OSError(errno.EINVAL, "unknown flags")
    if not (raw or flags & AT_EMPTY_PATH) and (address or (folder - AT_FDCWD) & 0xFFFFFFFF == 0):
        raise OSError(errno.ENOENT if address else errno.EFAULT, "there is no path")


def _in_nanoseconds(microseconds: int) -> int:
    if not 0 <= microseconds < 10**6:
        raise OSError(errno.EINVAL, "not a fraction of a second")
    return microseconds * 1000


def _on_nameless(caller: Caller, path: str, perform: Callable[[str], None]) -> int:
    with Opened(caller.open_nameless(path)) as own:
        perform(f"/proc/self/fd/{own}")
    return 0


def _without_effect(path: str, verdict: str) -> int:
    """With no mounts to refuse it, such a call never goes on."""
    if verdict == GO_ON and path.startswith("/dev/pts/"):
        return 0  # Programs set the mode of a terminal that they have made. It has a fit one already.
    raise OSError(errno.EROFS if os.path.lexists(path) else errno.ENOENT, "the policy refuses it")
