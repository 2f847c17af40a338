"""Process calls that `os` has only in some builds of Python.

conda's and uv's are built against an old C library, and lack what it lacked, whatever the machine that they run on.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

_SET_DEFAULT_SIGNALS, _SET_SIGNAL_MASK, _SET_SESSION = 0x04, 0x08, 0x80
_ROOM_FOR_ANY_STRUCTURE = 1024
_HIGHEST_DESCRIPTOR = 0xFFFFFFFF


def spawn_session(
    program: str,
    argv: list[str],
    variables: Mapping[str, str],
    descriptors: Sequence[int],
    default_signals: Iterable[int],
) -> int:
    """Start a program as the leader of a new session, with `descriptors` as its 0, 1, 2, ..."""
    actions = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate(descriptors)]
    try:
        return os.posix_spawn(
            program,
            argv,
            variables,
            file_actions=actions,
            setsid=True,
            setsigmask=(),
            setsigdef=default_signals,
        )
    except NotImplementedError:
        return _spawn_with_the_c_library(program, argv, variables, descriptors, default_signals)


def _spawn_with_the_c_library(
    program: str,
    argv: list[str],
    variables: Mapping[str, str],
    descriptors: Sequence[int],
    default_signals: Iterable[int],
) -> int:
    import ctypes

    from turngate.sandbox.linux.kernel import libc

    def strings(texts: Iterable[str]) -> object:
        encoded = os.fsencode("\0".join(texts)).split(b"\0") if texts else []
        return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)

    actions, attributes, signals = (ctypes.create_string_buffer(_ROOM_FOR_ANY_STRUCTURE) for _ in range(3))
    libc.posix_spawn_file_actions_init(actions)
    for target, source in enumerate(descriptors):
        libc.posix_spawn_file_actions_adddup2(actions, source, target)
    libc.posix_spawnattr_init(attributes)
    libc.posix_spawnattr_setsigmask(attributes, signals)
    for number in default_signals:
        libc.sigaddset(signals, number)
    libc.posix_spawnattr_setsigdefault(attributes, signals)
    error = libc.posix_spawnattr_setflags(attributes, _SET_DEFAULT_SIGNALS | _SET_SIGNAL_MASK | _SET_SESSION)
    pid, environment = ctypes.c_int(), strings([*map("=".join, variables.items())])
    error = error or libc.posix_spawn(
        ctypes.byref(pid), os.fsencode(program), actions, attributes, strings(argv), environment
    )
    libc.posix_spawn_file_actions_destroy(actions)
    if error:
        raise OSError(error, os.strerror(error), program)
    return pid.value


def close_range(first: int, last: int = _HIGHEST_DESCRIPTOR) -> None:
    """Both ends included. `os.closerange` may try every number in turn, which takes minutes."""
    if sys.platform == "linux":
        from turngate.sandbox.linux import kernel

        try:
            kernel.call("close_range", first, last, 0)
            return
        except OSError:  # Refused by a container's filter.
            pass
    os.closerange(first, min(last, max(map(int, os.listdir("/dev/fd")))) + 1)


def fork() -> int:
    """`os.fork` reads /proc while it holds the interpreter's lock, which a listener waits for."""
    if sys.platform != "linux":
        return os.fork()
    import ctypes

    ctypes.pythonapi.PyOS_BeforeFork()
    pid: int = ctypes.PyDLL(None, use_errno=True).fork()
    error = ctypes.get_errno()
    (ctypes.pythonapi.PyOS_AfterFork_Parent if pid else ctypes.pythonapi.PyOS_AfterFork_Child)()
    if pid < 0:
        raise OSError(error, os.strerror(error))
    return pid
