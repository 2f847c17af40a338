"""The filter: what is refused outright, and what the listener is shown."""

from __future__ import annotations

import ctypes
import errno
import os
from _socket import AF_INET, AF_INET6, AF_NETLINK, AF_UNIX
from _struct import pack

from turngate.sandbox.linux import kernel
from turngate.sandbox.linux.abi import AUDIT_ARCH, CALLS, NEWEST_KNOWN_CALL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_ALLOW, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_NEW_LISTENER, _WAIT_KILLABLE = 1 << 3, 1 << 5
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C
_SET_FILE_FLAGS, _SET_FILE_XFLAGS = 0x40086602, 0x401C5820

# io_uring does its work without system calls that a filter could see. The keyrings hold the user's logins.
_ABSENT = ("io_uring_setup", "io_uring_enter", "io_uring_register", "keyctl", "add_key", "request_key")
# In a user namespace of its own making, a command has the capabilities for these again.
_FORBIDDEN = (
    *("mount", "umount2", "pivot_root", "chroot", "open_tree", "open_tree_attr", "move_mount"),
    *("fsopen", "fspick", "fsmount", "mount_setattr", "open_by_handle_at"),
)
_ACCESS_CALLS = {"access": 1, "faccessat": 2, "faccessat2": 2}


def install(shown: Iterable[str], *, sees_reads: bool, answers_access: bool) -> int:
    """Filter the calling thread and all that it starts. Returns the listener's descriptor."""
    program = _program(shown, sees_reads=sees_reads, answers_access=answers_access)
    code = ctypes.create_string_buffer(b"".join(program))
    header = pack("HP", len(program), ctypes.addressof(code))
    try:
        # Without the second flag, a signal could make a call fail with EINTR that never does otherwise.
        return kernel.call("seccomp", 1, _NEW_LISTENER | _WAIT_KILLABLE, header)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return kernel.call("seccomp", 1, _NEW_LISTENER, header)


def _program(shown: Iterable[str], *, sees_reads: bool, answers_access: bool) -> list[bytes]:
    rules = {name: [_op(_RETURN, _NOTIFY)] for name in shown if name not in _ACCESS_CALLS}
    rules |= {name: [_op(_RETURN, _ERRNO | errno.ENOSYS)] for name in _ABSENT}
    rules |= {name: [_op(_RETURN, _ERRNO | errno.EPERM)] for name in _FORBIDDEN}
    for name, flags in (("open", 1), ("openat", 2)):
        if not sees_reads:
            rules[name] = _by_bits(flags, WRITE_FLAGS)
    if answers_access:
        rules |= {name: _by_bits(mode, os.W_OK) for name, mode in _ACCESS_CALLS.items()}
    rules["sendto"] = _by_value(5, {0: _ALLOW}, _NOTIFY)  # Only with an address.
    requests = {_TIOCSTI: _ERRNO | errno.EPERM, _TIOCLINUX: _ERRNO | errno.EPERM}
    rules["ioctl"] = _by_value(1, {**requests, _SET_FILE_FLAGS: _NOTIFY, _SET_FILE_XFLAGS: _NOTIFY}, _ALLOW)
    # Other families, such as vsock, are not kept inside by a network namespace.
    families = dict.fromkeys((AF_UNIX, AF_INET, AF_INET6, AF_NETLINK), _ALLOW)
    rules["socket"] = _by_value(0, families, _ERRNO | errno.EAFNOSUPPORT)
    rules["prlimit64"] = _by_value(0, {1: _ERRNO | errno.EPERM}, _ALLOW)  # The cell's limits are every later command's.

    absent = _op(_RETURN, _ERRNO | errno.ENOSYS)
    # The first test shuts out the 32-bit table; the second, the x32 table and calls newer than this code.
    program = [_op(_LOAD, 4), _op(_IF_EQUAL, AUDIT_ARCH, 1), absent]
    program += [_op(_LOAD, 0), _op(_IF_ABOVE, NEWEST_KNOWN_CALL, 0, 1), absent]
    for name in sorted(rules, key=lambda name: name not in ("openat", "ioctl", "sendto")):
        if name in CALLS:
            program += [_op(_IF_EQUAL, CALLS[name], 0, len(rules[name])), *rules[name]]
    return [*program, _op(_RETURN, _ALLOW)]


def _op(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return pack("HBBI", code, skip_if_true, skip_if_false, operand)


def _load_argument(index: int) -> bytes:
    """Its low half, which is all that the kernel reads of an `int`."""
    return _op(_LOAD, 16 + 8 * index)


def _by_bits(argument: int, bits: int) -> list[bytes]:
    return [_load_argument(argument), _op(_IF_ANY_BIT, bits, 0, 1), _op(_RETURN, _NOTIFY), _op(_RETURN, _ALLOW)]


def _by_value(argument: int, actions: dict[int, int], otherwise: int) -> list[bytes]:
    tests = [op for value, action in actions.items() for op in (_op(_IF_EQUAL, value, 0, 1), _op(_RETURN, action))]
    return [_load_argument(argument), *tests, _op(_RETURN, otherwise)]
