"""The system calls that the standard library lacks."""

import ctypes
import errno
import os
from _struct import Struct, pack

from turngate.sandbox.linux.abi import CALLS

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long

AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW = -100, 0x100, 0x200, 0x400
AT_EMPTY_PATH, AT_RECURSIVE = 0x1000, 0x8000
CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWUSER = 0x20000, 0x8000000, 0x10000000
CLONE_NEWPID, CLONE_NEWNET = 0x20000000, 0x40000000
MS_REC, MS_PRIVATE, MNT_DETACH = 0x4000, 0x40000, 2
READ_ONLY, NO_SUID, NO_DEVICES, NO_EXEC = 1, 2, 4, 8
PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_CAPBSET_DROP, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 4, 24, 36, 38
CAP_SYS_PTRACE, CAP_SYS_ADMIN = 19, 21

_RESOLVE_NO_SYMLINKS, _RESOLVE_BENEATH = 0x04, 0x08
_OPEN_TREE_CLONE = 1
_MOVE_MOUNT_BOTH_EMPTY_PATHS = 0x4 | 0x40
_FSCONFIG_SET_FLAG, _FSCONFIG_SET_STRING, _FSCONFIG_CREATE = 0, 1, 6
_SIGCHLD = 17
_HOW, _SIZE_OF_HOW = Struct("QQQ").pack, ctypes.c_size_t(24)


def call(name: str, *arguments: object) -> int:
    result: int = libc.syscall(CALLS[name], *map(_as_c, arguments))
    if result < 0:
        raise _error(name, arguments)
    return result


def _as_c(argument: object) -> object:
    if isinstance(argument, int):
        return ctypes.c_long(argument)
    return os.fsencode(argument) if isinstance(argument, str) else argument


def _error(name: str, arguments: tuple[object, ...]) -> OSError:
    number = ctypes.get_errno()
    subject = next((argument for argument in arguments if isinstance(argument, str) and argument), None)
    return OSError(number, f"{name}: {os.strerror(number)}", subject)


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def could_link(old_folder: bytes, new_folder: bytes, root: int | None = None) -> bool:
    """Whether two folders are on one mount, and the second can be written.

    No folder can be given a hard link, and that is the last thing that the kernel checks.
    """
    try:
        os.link(old_folder + b"/.", new_folder + b"/.turngate-probe", src_dir_fd=root, dst_dir_fd=root)
    except OSError as error:
        return error.errno == errno.EPERM
    return False


def is_real_folder(path: str) -> bool:
    """Whether it is a folder, with no symlink on the way to it."""
    descriptor = _open_at(AT_FDCWD, path, _HOW(os.O_PATH | os.O_DIRECTORY | os.O_CLOEXEC, 0, _RESOLVE_NO_SYMLINKS))
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


def open_process(pid: int) -> int:
    """`os.pidfd_open`, which not every build of Python has."""
    return call("pidfd_open", pid, 0)


def fork_into(namespaces: int) -> int:
    """`fork`, with the child in new namespaces. Only for a process that has one thread."""
    keeping_the_interpreter_lock = ctypes.PyDLL(None, use_errno=True)
    arguments = (namespaces | _SIGCHLD, 0, 0, 0, 0)
    pid: int = keeping_the_interpreter_lock.syscall(CALLS["clone"], *map(_as_c, arguments))
    if pid < 0:
        raise _error("clone", ())
    return pid


def keep_capabilities(*kept: int) -> None:
    """For the calling thread alone, and only as far as it has them."""
    header, held = ctypes.create_string_buffer(pack("Ii", 0x20080522, 0)), (ctypes.c_uint32 * 6)()
    libc.capget(header, held)
    bits = sum(1 << capability for capability in kept) & held[1]
    call("capset", header, pack("6I", bits, bits, 0, 0, 0, 0))


def open_beneath(folder: int, path: str, flags: int = os.O_PATH | os.O_NOFOLLOW, mode: int = 0) -> int:
    """Open an absolute path as if `folder` were the root, and refuse to pass any symlink."""
    below = path.lstrip("/") or "."
    descriptor = _open_at(folder, below, _HOW(flags | os.O_CLOEXEC, mode, _RESOLVE_NO_SYMLINKS | _RESOLVE_BENEATH))
    if descriptor < 0:
        raise _error("openat2", (below,))
    return descriptor


def _open_at(folder: int, path: str, how: bytes) -> int:
    """The listener makes this call for each change that it performs, so it takes the short way to the kernel."""
    descriptor: int = libc.syscall(CALLS["openat2"], folder, os.fsencode(path), how, _SIZE_OF_HOW)
    return descriptor


def clone_tree(source: int, attributes: int) -> int:
    """A detached copy of the mounts at and below an open path."""
    tree = call("open_tree", source, "", _OPEN_TREE_CLONE | os.O_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE)
    restrict_mount(tree, attributes, recursive=True)
    return tree


def restrict_mount(mount: int, attributes: int, *, recursive: bool) -> None:
    change = pack("QQQQ", attributes, 0, 0, 0)
    call("mount_setattr", mount, "", AT_EMPTY_PATH | AT_RECURSIVE * recursive, change, len(change))


def new_file_system(kind: str, attributes: int, **options: str | None) -> int:
    """A detached mount. An option whose value is None is a flag."""
    context = call("fsopen", kind, 1)
    try:
        for name, value in options.items():
            call("fsconfig", context, _FSCONFIG_SET_FLAG if value is None else _FSCONFIG_SET_STRING, name, value, 0)
        call("fsconfig", context, _FSCONFIG_CREATE, None, None, 0)
        return call("fsmount", context, 1, attributes)
    finally:
        os.close(context)


def attach(mount: int, target: int) -> None:
    call("move_mount", mount, "", target, "", _MOVE_MOUNT_BOTH_EMPTY_PATHS)
