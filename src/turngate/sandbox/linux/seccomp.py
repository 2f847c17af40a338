"""The filter: what is refused outright, and what the listener is shown."""

import ctypes
import errno
import os
from _socket import AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, NETLINK_USERSOCK
from _struct import pack

from turngate.sandbox.linux import kernel
from turngate.sandbox.linux.abi import AUDIT_ARCH, CALLS, NEWEST_KNOWN_CALL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    Rules = dict[str, list[bytes]]

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
ON_A_PROCESS = ("prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr")
"""Calls that change the settings of the process that their first argument names. Zero means the caller."""

_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x45, 0x06
_ALLOW, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_REFUSE, _NO_SUCH_CALL = _ERRNO | errno.EPERM, _ERRNO | errno.ENOSYS
_NEW_LISTENER, _WAIT_KILLABLE = 1 << 3, 1 << 5

# io_uring does its work without system calls that a filter could see. The keyrings hold the user's logins.
_ABSENT = ("io_uring_setup", "io_uring_enter", "io_uring_register", "keyctl", "add_key", "request_key")
# In a user namespace of its own making, a command has the capabilities for these again.
_FORBIDDEN = (
    *("mount", "umount2", "pivot_root", "chroot", "open_tree", "open_tree_attr", "move_mount"),
    *("fsopen", "fspick", "fsmount", "mount_setattr", "open_by_handle_at"),
)
# Other families, such as vsock, are not kept inside by a network namespace.
_FAMILIES = (AF_UNIX, AF_INET, AF_INET6, AF_NETLINK)
_ACCESS_CALLS = {"access": 1, "faccessat": 2, "faccessat2": 2}
# TIOCSTI and TIOCLINUX push input into a terminal. FS_IOC_SETFLAGS and FS_IOC_FSSETXATTR change a file.
_IOCTLS = {0x5412: _REFUSE, 0x541C: _REFUSE, 0x40086602: _NOTIFY, 0x401C5820: _NOTIFY}

_ABSENT_WITHOUT_NAMESPACES = (
    *("shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl"),  # The host's own objects.
    *("msgget", "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink"),
    *("openat2", "pidfd_send_signal"),  # What decides their effect can change after the listener has looked.
)
# FIOSETOWN and SIOCSPGRP aim a signal at any process. FICLONE and FICLONERANGE need a file that is open to write.
_IOCTLS_WITHOUT_NAMESPACES = {0x8901: _REFUSE, 0x8902: _REFUSE, 0x40049409: _ALLOW, 0x4020940D: _ALLOW}
# File systems have requests that change a file through a descriptor that is only open to read.
_FILE_SYSTEM_IOCTL_TYPES = (ord("f"), ord("v"), ord("X"), ord("r"), 0x94, 0xF5)
_DIRECTION_AND_TYPE = 0xC000FF00
_SET_ENCRYPTION_POLICY, _FILE_MAP = 0x800C6613, 0xC020660B
_F_SETOWN, _F_SETOWN_EX = 8, 15


def install(shown: Iterable[str], *, sees_reads: bool, has_namespaces: bool) -> int:
    """Filter the calling thread and all that it starts. Returns the listener's descriptor."""
    rules = _rules(set(shown), sees_reads=sees_reads)
    program = _assemble(rules if has_namespaces else rules | _rules_without_namespaces())
    code = ctypes.create_string_buffer(b"".join(program))
    header = pack("HP", len(program), ctypes.addressof(code))
    try:
        # Without the second flag (Linux 5.19), a signal can restart a call that the listener has already made.
        return kernel.call("seccomp", 1, _NEW_LISTENER | _WAIT_KILLABLE, header)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return kernel.call("seccomp", 1, _NEW_LISTENER, header)


def _rules(shown: set[str], *, sees_reads: bool) -> Rules:
    rules = {name: [_op(_RETURN, _NOTIFY)] for name in shown}
    rules |= {name: [_op(_RETURN, _NO_SUCH_CALL)] for name in _ABSENT}
    rules |= {name: [_op(_RETURN, _REFUSE)] for name in _FORBIDDEN}
    if not sees_reads:
        rules |= {"open": _by_bits(1, WRITE_FLAGS), "openat": _by_bits(2, WRITE_FLAGS)}
        rules |= {name: _by_bits(mode, os.W_OK) for name, mode in _ACCESS_CALLS.items() if name in shown}
    if "sendmsg" not in shown:
        rules["sendto"] = _by_value(5, {0: _ALLOW}, _NOTIFY)  # Only with an address.
    rules["ioctl"] = _by_value(1, _IOCTLS, _ALLOW)
    for name in ("socket", "socketpair"):
        families = dict.fromkeys(_FAMILIES, _NOTIFY if name in shown else _ALLOW)
        rules[name] = _by_value(0, families, _ERRNO | errno.EAFNOSUPPORT)
    rules["socket"] = [*_refuse_netlink_between_processes(), *rules["socket"]]
    rules |= {name: _by_value(0, {0: _ALLOW}, _NOTIFY) for name in ON_A_PROCESS}
    return rules


def _refuse_netlink_between_processes() -> list[bytes]:
    """With every other protocol it takes a capability to send to anyone but the kernel."""
    family = [_load_argument(0), _op(_IF_EQUAL, AF_NETLINK, 0, 3)]
    return [*family, *_by_value(2, {NETLINK_USERSOCK: _ERRNO | errno.EPROTONOSUPPORT}, _ALLOW)[:-1]]


def _rules_without_namespaces() -> Rules:
    rules = {name: [_op(_RETURN, _NO_SUCH_CALL)] for name in _ABSENT_WITHOUT_NAMESPACES}
    rules["fcntl"] = _by_value(1, {_F_SETOWN: _NOTIFY, _F_SETOWN_EX: _ERRNO | errno.EINVAL}, _ALLOW)
    # The listener has no capability with which to read an undumpable process, so none becomes one.
    rules["prctl"] = _by_value(0, {kernel.PR_SET_DUMPABLE: _NOTIFY}, _ALLOW)
    exact = {**_IOCTLS, **_IOCTLS_WITHOUT_NAMESPACES, _SET_ENCRYPTION_POLICY: _REFUSE, _FILE_MAP: _ALLOW}
    changing = {
        direction << 30 | kind << 8: _ERRNO | errno.ENOTTY
        for kind in _FILE_SYSTEM_IOCTL_TYPES
        for direction in (0, 1, 3)
    }
    rules["ioctl"] = [
        *_by_value(1, exact, _ALLOW)[:-1],
        _op(_AND, _DIRECTION_AND_TYPE),
        *_by_value(1, changing, _ALLOW)[1:],
    ]
    return rules


def _assemble(rules: Rules) -> list[bytes]:
    absent = _op(_RETURN, _NO_SUCH_CALL)
    # The first test shuts out the 32-bit table; the second, the x32 table and calls newer than this code.
    program = [_op(_LOAD, 4), _op(_IF_EQUAL, AUDIT_ARCH, 1), absent]
    program += [_op(_LOAD, 0), _op(_IF_ABOVE, NEWEST_KNOWN_CALL, 0, 1), absent]
    for name in sorted(rules, key=lambda name: name not in ("openat", "unlinkat", "ioctl", "fcntl", "sendto")):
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
