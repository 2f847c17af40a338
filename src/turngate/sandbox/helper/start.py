"""Turns one request into a process. This runs in the helper.

The listener is a thread of this process. So nothing here may open a file while it holds the interpreter's lock,
as `os.openpty` and the file actions of `os.posix_spawn` do: the call would wait for the listener, and it for the lock.
"""

import errno
import marshal
import os
import sys
import termios
from _signal import SIG_DFL, SIG_IGN, SIGCHLD, SIGPIPE, SIGXFSZ, set_wakeup_fd, signal
from fcntl import ioctl

from turngate.sandbox.helper.system import close_range, fork, spawn_session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, NoReturn

_PYTHON_IGNORES = (SIGPIPE, SIGXFSZ)
_LOCAL_MODES = 3
_UNLOCK_TERMINAL, TERMINAL_NUMBER = 0x40045431, 0x80045430


class NotStarted(Exception):
    def __init__(self, exit_code: int | None, message: str) -> None:
        """With an exit code, the message is the command's error output. With none, the request was bad."""
        self.exit_code, self.message = exit_code, message

    def complain(self, descriptor: int, line_end: bytes = b"\n") -> None:
        os.write(descriptor, os.fsencode(self.message[-4000:]) + line_end)


def terminal_path(master: int) -> str:
    return f"/dev/pts/{int.from_bytes(ioctl(master, TERMINAL_NUMBER, bytes(4)), sys.byteorder)}"


def open_terminal(rows: int, columns: int, *, echo: bool) -> tuple[int, int]:
    if sys.platform == "linux":
        master = os.open("/dev/ptmx", os.O_RDWR | os.O_NOCTTY)
        ioctl(master, _UNLOCK_TERMINAL, bytes(4))
        slave = os.open(terminal_path(master), os.O_RDWR | os.O_NOCTTY)
    else:
        master, slave = os.openpty()
    termios.tcsetwinsize(master, (rows, columns))
    if not echo:
        modes = termios.tcgetattr(slave)
        modes[_LOCAL_MODES] &= ~termios.ECHO
        termios.tcsetattr(slave, termios.TCSANOW, modes)
    return master, slave


def start(
    request: dict[str, Any],
    variables: dict[str, str],
    streams: Sequence[int],
    terminal: int | None,
    after_fork: Callable[[], None],
) -> int:
    """Start the command as the leader of a new session, and return its process id."""
    argv = request["argv"]
    try:
        os.chdir(request["cwd"])
    except OSError as error:
        raise NotStarted(None, f"cannot use {request['cwd']} as the working folder: {error.strerror}") from None
    try:
        if request["code"]:
            return _fork(streams, terminal, lambda: _run_python(request["code"], argv, after_fork))
        program = _find(argv[0], variables.get("PATH", os.defpath))
        if terminal is not None:
            return _fork(streams, terminal, lambda: _launch(os.execve, program, argv, variables))
        return _launch(spawn_session, program, argv, variables, streams, _PYTHON_IGNORES)
    finally:
        os.chdir("/dev")  # Where nothing can be written, should the listener ever resolve a path from here.


def _launch(call: Callable[..., int], program: str, argv: list[str], variables: dict[str, str], *more: object) -> int:
    try:
        try:
            return call(program, argv, variables, *more)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            return call("/bin/sh", ["sh", program, *argv[1:]], variables, *more)
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise NotStarted(None, "an argument or variable is too long; pass the text as stdin instead") from None
        raise NotStarted(127 if error.errno == errno.ENOENT else 126, f"{argv[0]}: {error.strerror}") from None


def _find(name: str, search_path: str) -> str:
    """By the command's own PATH, where `posix_spawnp` would use the helper's."""
    if "/" in name:
        return name
    for folder in search_path.split(":"):
        if os.access(path := f"{folder or '.'}/{name}", os.X_OK) and not os.path.isdir(path):
            return path
    raise NotStarted(127, f"{name}: command not found")


def _fork(streams: Sequence[int], terminal: int | None, become: Callable[[], object]) -> int:
    """Several times the cost of a spawn, so only for what a spawn cannot do."""
    ready, hold = os.pipe()
    pid = fork() or _in_child(streams, terminal, become)
    os.close(hold)
    os.read(ready, 1)  # Until it has a group of its own, a signal for it would go astray.
    os.close(ready)
    return pid


def _in_child(streams: Sequence[int], terminal: int | None, become: Callable[[], object]) -> NoReturn:
    status = 1
    try:
        os.setsid()
        set_wakeup_fd(-1)
        for number in (SIGCHLD, *_PYTHON_IGNORES):
            signal(number, SIG_DFL)
        if terminal is not None:
            ioctl(terminal, termios.TIOCSCTTY, 0)
        for target, source in enumerate(streams):
            os.dup2(source, target)
        # The helper's descriptors reach past the sandbox, and a path through /proc/self/fd could name them.
        close_range(3)
        become()
        status = 0
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
    except NotStarted as failure:
        failure.complain(2)
        status = failure.exit_code or 126
    except BaseException as error:
        os.write(2, f"{error!r}\n".encode(errors="replace"))
    finally:
        os._exit(status)


def _run_python(code: bytes, argv: list[str], after_fork: Callable[[], None]) -> None:
    after_fork()
    for number in _PYTHON_IGNORES:
        signal(number, SIG_IGN)
    sys.argv = argv
    exec(marshal.loads(code), {"__name__": "__main__"})
