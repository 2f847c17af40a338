"""Makes each odd file call in a fresh folder, and prints its error and what it left. Run as a program."""

import ctypes
import errno
import os
import stat
import sys

from turngate.sandbox.linux.abi import CALLS

HERE, NO_FOLLOW, REMOVE_FOLDER, FOLLOW, EMPTY_PATH = -100, 0x100, 0x200, 0x400, 0x1000
libc = ctypes.CDLL(None, use_errno=True)
NAMES = [
    *("", ".", "..", "x" * 256, "odd (deleted)", "new (deleted)", "full/../file", "full/./in", "to-empty/../file"),
    *("absent/../file", "file/../new", "absent/new", "file/new", "loop/new"),
    *(
        name + end
        for name in ("file", "empty", "full", "new", "to-file", "to-empty", "to-new", "to-file-slash", "loop")
        for end in ("", "/", "/.")
    ),
]


def call(name, *arguments):
    words = [
        ctypes.c_long(it) if isinstance(it, int) else it.encode() if isinstance(it, str) else it for it in arguments
    ]
    if (result := libc.syscall(CALLS[name], *words)) < 0:
        raise OSError(ctypes.get_errno(), name)
    return result


def opener(flags):
    return lambda name: os.close(call("openat", HERE, name, flags, 0o1666))


def through_a_descriptor(act, *, deleted=True):
    def run(name):
        with open(name, "r+b", buffering=0) as file:
            if deleted:
                os.unlink(name)
            act(file.fileno())
            return os.fstat(file.fileno()).st_mode, file.read()

    return run


def append(descriptor):
    with open(f"/dev/fd/{descriptor}", "ab") as again:
        again.write(b"more")


ON_EVERY_NAME = {
    "write": opener(os.O_WRONLY | os.O_TRUNC),
    "create": opener(os.O_WRONLY | os.O_CREAT),
    "create to read": opener(os.O_RDONLY | os.O_CREAT),
    "create new": opener(os.O_WRONLY | os.O_CREAT | os.O_EXCL),
    "write, no follow": opener(os.O_WRONLY | os.O_NOFOLLOW),
    "mkdir": lambda name: os.mkdir(name, 0o1777),
    "mkfifo": os.mkfifo,
    "symlink": lambda name: os.symlink("file", name),
    "unlink": os.unlink,
    "rmdir": os.rmdir,
    "rename from": lambda name: os.rename(name, "moved"),
    "rename a file to": lambda name: os.rename("file", name),
    "rename a folder to": lambda name: os.rename("full", name),
    "rename, no replace": lambda name: call("renameat2", HERE, "file", HERE, name, 1),
    "exchange": lambda name: call("renameat2", HERE, "file", HERE, name, 2),
    "link from": lambda name: call("linkat", HERE, name, HERE, "linked", 0),
    "link, follow": lambda name: call("linkat", HERE, name, HERE, "linked", FOLLOW),
    "link to": lambda name: call("linkat", HERE, "file", HERE, name, 0),
    "truncate": lambda name: os.truncate(name, 1),
    "chmod": lambda name: os.chmod(name, 0o700),
    "times, no follow": lambda name: os.utime(name, (1, 1), follow_symlinks=False),
    "may write": lambda name: call("faccessat", HERE, name, os.W_OK),
}
ON_A_FILE = {
    "unlink, bad flags": lambda name: call("unlinkat", HERE, name, 1),
    "rename, bad flags": lambda name: call("renameat2", HERE, name, HERE, "new", 64),
    "link, bad flags": lambda name: call("linkat", HERE, name, HERE, "new", 1),
    "chown, bad flags": lambda name: call("fchownat", HERE, name, -1, -1, 1),
    "chmod, no path": lambda _: call("fchmodat", HERE, None, 0o700),
    "chown, empty path": through_a_descriptor(lambda fd: call("fchownat", fd, "", -1, -1, EMPTY_PATH), deleted=False),
    "fchmod": through_a_descriptor(lambda fd: os.fchmod(fd, 0o600), deleted=False),
    "fchmod, deleted": through_a_descriptor(lambda fd: os.fchmod(fd, 0o600)),
    "chmod, deleted": through_a_descriptor(lambda fd: os.chmod(f"/proc/self/fd/{fd}", 0o600)),
    "reopen": through_a_descriptor(append, deleted=False),
    "reopen, deleted": through_a_descriptor(append),
    "reopen, in memory": lambda _: append(ctypes.CDLL(None).memfd_create(b"memory", 0)),
}


def prepare(folder):
    os.makedirs(f"{folder}/here/full")
    os.chdir(f"{folder}/here")
    os.mkdir("empty")
    for name in ("file", "full/in", "odd (deleted)"):
        with open(name, "w") as file:
            file.write(name)
    for name, target in {"file": "file", "empty": "empty", "new": "new", "file-slash": "file/"}.items():
        os.symlink(target, f"to-{name}")
    os.symlink("loop", "loop")


def contents(folder):
    paths = (f"{above}/{name}" for above, folders, files in os.walk(folder) for name in folders + files)
    found = ((path[len(folder) :], os.lstat(path)) for path in paths)
    return {
        (path, stat.filemode(it.st_mode), stat.S_ISREG(it.st_mode) and (it.st_size, it.st_nlink), it.st_mtime == 1)
        for path, it in found
    }


def main(top):
    os.umask(0o027)
    cases = [(label, act, name) for label, act in ON_EVERY_NAME.items() for name in NAMES]
    cases += [(label, act, name) for label, act in ON_A_FILE.items() for name in ("file", "odd (deleted)")]
    # These two fail either way, but with ENOTDIR from the listener and EISDIR from the kernel.
    cases = [
        case for case in cases if case[::2] not in (("create", "to-file-slash"), ("create to read", "to-file-slash"))
    ]
    is_fresh = False
    for number, (label, act, name) in enumerate(cases):
        if not is_fresh:
            prepare(folder := f"{top}/{number}")
            before = contents(folder)
        try:
            outcome = act(name) or "done"
        except OSError as error:
            outcome = errno.errorcode[error.errno]
        changes = sorted(before ^ contents(folder), key=str)
        is_fresh = not changes
        print(label, repr(name[:20]), outcome, changes)


if __name__ == "__main__":
    main(sys.argv[1])
