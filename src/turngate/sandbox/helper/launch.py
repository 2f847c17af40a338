"""Starts a helper interpreter. This runs in the host."""

import os
import sys
from fcntl import F_DUPFD_CLOEXEC, fcntl

from turngate.errors import SandboxError
from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.helper.system import spawn_session

KEEPER = "turngate.sandbox.linux.keeper"
CHANNEL_DESCRIPTOR = 3
_PACKAGE_PARENT = os.path.abspath(__file__).rsplit(os.sep, 4)[0]
# What the interpreter needs in order to start, and to agree with the host on how paths are encoded.
_PASSED_ON = ("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH", "LD_PRELOAD")
# With a heap for each thread, malloc reads a file under /proc now and then, which must not wait for the listener.
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}

_started_early: dict[str, Helper] = {}


class Helper:
    """Runs `main(channel, host_pid)` of a module, isolated from the working folder and Python's own variables."""

    def __init__(self, module: str) -> None:
        if not sys.executable or getattr(sys, "frozen", False):
            raise SandboxError("turngate needs a Python interpreter for its helpers, and sys.executable is not one")
        self.channel, theirs = Channel.pair()
        _make_room_for_descriptors(theirs.fileno())
        # Last on the path, so that nothing installed beside turngate can stand in for the standard library.
        program = f"import sys; sys.path.append(sys.argv[1]); from {module} import main; main(*map(int, sys.argv[2:]))"
        options = ["-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}", "-c", program]
        arguments = [sys.executable, *options, _PACKAGE_PARENT, str(CHANNEL_DESCRIPTOR), str(os.getpid())]
        variables = {**_ONE_HEAP, **{name: os.environ[name] for name in _PASSED_ON if name in os.environ}}
        # Copies that lie above the numbers they are given, in a host whose own standard streams may be closed.
        copies = []
        try:
            with open(os.devnull, "r+b", buffering=0) as nothing:
                for source in (nothing.fileno(), theirs.fileno()):
                    copies.append(fcntl(source, F_DUPFD_CLOEXEC, CHANNEL_DESCRIPTOR + 1))
            self.pid = spawn_session(sys.executable, arguments, variables, [copies[0]] * 2 + copies, range(1, 32))
        except BaseException:
            self.channel.close()
            raise
        finally:
            theirs.close()
            for copy in copies:
                os.close(copy)

    def stop(self, *, wait: bool = True) -> None:
        self.channel.hang_up()
        try:
            os.waitpid(self.pid, 0 if wait else os.WNOHANG)
        except ChildProcessError:  # The host program reaps its children itself.
            pass
        self.channel.close()


def _make_room_for_descriptors(lowest_free: int) -> None:
    """A session holds six, so the usual soft limit of 1,024 would stop a host short of two hundred sessions."""
    if lowest_free > 128:
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if lowest_free > soft // 2 > 0:
            resource.setrlimit(resource.RLIMIT_NOFILE, (2 * soft if hard < 0 else min(2 * soft, hard), hard))


def start_early(module: str) -> None:
    """Let an interpreter boot while the caller is still importing. `start_helper` then takes it."""
    _started_early[module] = Helper(module)


def start_helper(module: str) -> Helper:
    return _started_early.pop(module, None) or Helper(module)
