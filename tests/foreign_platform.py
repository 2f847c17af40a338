"""Makes this interpreter look like another platform's, then runs Python code: `foreign_platform.py PLATFORM CODE`.

For `win32` it takes away what Windows lacks, and shows the disk as drive C: with backslashes.
"""

# The standard library picks its own POSIX parts on import, so what is needed of it is loaded first.
import _signal
import _socket
import argparse  # noqa: F401
import asyncio
import builtins
import functools
import importlib.metadata  # noqa: F401
import ntpath
import os
import platform  # noqa: F401
import select
import shutil
import signal
import socket
import sys
import tempfile  # noqa: F401
import types
import uuid  # noqa: F401

MISSING_MODULES = "fcntl termios tty pty resource pwd grp"
SIGNALS = "SIGKILL SIGXFSZ SIGHUP SIGQUIT SIGPIPE SIGCHLD SIGALRM SIGTSTP SIGSTOP SIGCONT SIGWINCH setitimer"
SOCKET_NAMES = "AF_UNIX CMSG_SPACE SCM_RIGHTS MSG_DONTWAIT"
MISSING_NAMES = {
    os: "fork posix_spawn getuid geteuid getgid setsid killpg sysconf statvfs uname mkfifo openpty ttyname pread "
    "set_blocking fchmod pidfd_open O_NOFOLLOW O_DIRECTORY O_NONBLOCK O_CLOEXEC O_NOCTTY O_PATH WNOHANG "
    "POSIX_SPAWN_OPEN POSIX_SPAWN_DUP2",
    select: "poll epoll POLLIN POLLOUT",
    signal: SIGNALS,
    _signal: SIGNALS,
    socket: SOCKET_NAMES,
    _socket: SOCKET_NAMES,
}


def on_drive_c(path):
    return "C:" + str(path).replace("/", "\\")


def taking_windows_paths(function):
    def call(path=".", *arguments, **options):
        if isinstance(path, str):
            path = path.removeprefix("C:").replace("\\", "/")
        return function(path, *arguments, **options)

    return call


def become_windows():
    socket.socketpair = functools.partial(socket.socketpair, socket.AF_UNIX)  # Windows makes one of TCP sockets.
    shutil._winapi = types.SimpleNamespace(NeedCurrentDirectoryForExePath=bool)
    for name in MISSING_MODULES.split():
        sys.modules[name] = None
    for module, names in MISSING_NAMES.items():
        for name in names.split():
            vars(module).pop(name, None)
    for name in ("stat", "lstat", "listdir", "scandir", "access", "open", "mkdir"):
        setattr(os, name, taking_windows_paths(getattr(os, name)))
    builtins.open = taking_windows_paths(open)
    here = on_drive_c(os.getcwd())
    os.getcwd, os.path, os.sep, os.pathsep = lambda: here, ntpath, "\\", ";"
    os.environ["USERPROFILE"] = on_drive_c(os.environ.pop("HOME"))
    os.environ["PATH"] = ";".join(map(on_drive_c, os.environ["PATH"].split(":")))


if __name__ == "__main__":
    asyncio.new_event_loop().close()  # The first one picks the kind for all.
    _, sys.platform, code, *arguments = sys.argv
    sys.argv = ["turngate", *arguments]
    if sys.platform == "win32":
        become_windows()
    exec(code, {"__name__": "__main__"})
