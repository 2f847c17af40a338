"""Landlock rules for the calling thread and all that it starts. They can never be lifted."""

import os
import stat
from _struct import pack

from turngate.sandbox.linux import kernel

RENAME_ABI = 2
"""Before this version, any rule at all forbids moving a file to another folder."""
SOCKETS_ABI = 9
"""From this version on Landlock can refuse sockets that were bound outside the sandbox."""

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _MAKE_SOCKET = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 9
_FIRST_RIGHTS, _REFER, _TRUNCATE, _RESOLVE_UNIX = (1 << 13) - 1, 1 << 13, 1 << 14, 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE
_BIND_AND_CONNECT = 3
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2
_RULE_PATH_BENEATH = 1


def abi_version() -> int:
    try:
        return kernel.call("landlock_create_ruleset", None, 0, 1)
    except OSError:
        return 0


def restrict_writing(writable: list[str], *, shares_host_network: bool) -> None:
    """A read-only mount stops neither a connection to a host's socket nor a write to its FIFO. This stops both."""
    if (abi := abi_version()) >= RENAME_ABI:
        # In a network of the session's own, abstract sockets are meant to be shared between its cells.
        scopes = _SCOPE_ABSTRACT_SOCKETS * (shares_host_network and abi >= SOCKETS_ABI)
        handled = _WRITE_FILE | _REFER | _RESOLVE_UNIX * (abi >= SOCKETS_ABI)
        _restrict((handled, 0, scopes), [(path, _WRITE_FILE | _REFER) for path in writable])


def allow_only_reading(readable: list[str], devices: list[str]) -> None:
    """With no mounts to rely on: the listener makes every change, and every connection."""
    abi = abi_version()
    handled = _FIRST_RIGHTS | _REFER * (abi >= 2) | _TRUNCATE * (abi >= 3) | _RESOLVE_UNIX * (abi >= SOCKETS_ABI)
    scopes = (_SCOPE_ABSTRACT_SOCKETS | _SCOPE_SIGNALS) * (abi >= 6)
    rules = [(path, _EXECUTE | _READ_FILE | _READ_FOLDER) for path in readable]
    _restrict((handled, _BIND_AND_CONNECT * (abi >= 4), scopes), rules + [(path, _WRITE_FILE) for path in devices])


def allow_only_sockets_in(folder: str) -> None:
    _restrict((_MAKE_SOCKET, 0, 0), [(folder, _MAKE_SOCKET)])


def _restrict(handled: tuple[int, int, int], rules: list[tuple[str, int]]) -> None:
    # An older kernel accepts the longer structure as long as what it does not know is zero.
    ruleset = kernel.call("landlock_create_ruleset", pack("QQQ", *handled), 24, 0)
    root = os.open("/", os.O_PATH)
    for path, rights in rules:
        try:
            target = kernel.open_beneath(root, path)
        except OSError:  # It has gone, or a symlink has taken a folder's place. It stays closed.
            continue
        if not stat.S_ISLNK(mode := os.fstat(target).st_mode):
            allowed = rights if stat.S_ISDIR(mode) else rights & _FILE_RIGHTS
            if allowed:
                kernel.call("landlock_add_rule", ruleset, _RULE_PATH_BENEATH, pack("=Qi", allowed, target), 0)
        os.close(target)
    kernel.call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)
    os.close(root)
