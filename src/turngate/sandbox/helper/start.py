"""Turns one request into a process. This runs in the helper."""

from __future__ import annotations

import errno
import marshal
import os
import sys
import termios
from _signal import SIG_DFL, SIGCHLD, SIGPIPE, SIGXFSZ, set_wakeup_fd, signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, NoReturn

_PYTHON_IGNORES = (SIGPIPE, SIGXFSZ)
_LOCAL_MODES = 3

UNWATCHED_OPEN = os.O_RDONLY | os.O_APPEND
"""Flags that no program has a use for. The listener skips such an open, which it could not answer during a spawn."""


class NotStarted(Exception):
    def __init__(self, exit_code: int | None, message: str) -> None:
        """With an exit code, the message is the command's error output. With none, the request was bad."""
        self.exit_code, self.message = exit_code, message


def open_terminal(rows: int, columns: int, *, echo: bool) -> tuple[int, int]:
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
    try:
        os.chdir(request["cwd"])
    except OSError as error:
        raise NotStarted(None, f"cannot use {request['cwd']} as the working folder: {error.strerror}") from None
    try:
        if request["code"]:
            return os.fork() or _run_python(request["code"], request["argv"], streams, after_fork)
        actions: list[tuple[Any, ...]] = []
        if terminal is not None:
            # Opening it is what makes it the new session's controlling terminal.
            actions.append((os.POSIX_SPAWN_OPEN, 0, os.ttyname(terminal), UNWATCHED_OPEN, 0))
        actions += [(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate(streams)]
        return _spawn(request["argv"], variables, actions)
    finally:
        os.chdir("/")


def _spawn(argv: list[str], variables: dict[str, str], actions: list[tuple[Any, ...]]) -> int:
    program = _find(argv[0], variables.get("PATH", os.defpath))
    options: dict[str, Any] = {"file_actions": actions, "setsid": True, "setsigdef": _PYTHON_IGNORES}
    try:
        try:
            return os.posix_spawn(program, argv, variables, **options)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            return os.posix_spawn("/bin/sh", ["sh", program, *argv[1:]], variables, **options)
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


def _run_python(code: bytes, argv: list[str], streams: Sequence[int], after_fork: Callable[[], None]) -> NoReturn:
    status = 1
    try:
        os.setsid()
        set_wakeup_fd(-1)
        signal(SIGCHLD, SIG_DFL)
        for target, source in enumerate(streams):
            os.dup2(source, target)
        # The helper's descriptors reach past the sandbox, and a path through /proc/self/fd could name them.
        os.closerange(3, 0x7FFFFFFF)
        after_fork()
        sys.argv = argv
        exec(marshal.loads(code), {"__name__": "__main__"})
        status = 0
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
    except BaseException as error:
        os.write(2, f"{error!r}\n".encode(errors="replace"))
    finally:
        os._exit(status)
