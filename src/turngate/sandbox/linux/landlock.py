"""A read-only mount stops neither a connection to a host's socket nor a write to its FIFO. Landlock stops both."""

from __future__ import annotations

import os
import stat
from _struct import pack

from turngate.sandbox.linux import kernel

SOCKETS_ABI = 9
"""From this version on Landlock can refuse sockets that were bound outside the sandbox."""

_WRITE_FILE, _REFER, _RESOLVE_UNIX = 1 << 1, 1 << 13, 1 << 16
_SCOPE_ABSTRACT_SOCKETS = 1
_RULE_PATH_BENEATH = 1


def abi_version() -> int:
    try:
        return kernel.call("landlock_create_ruleset", None, 0, 1)
    except OSError:
        return 0


def restrict(writable: list[str], *, shares_host_network: bool) -> None:
    """For the calling thread, and all that it starts."""
    # In a network of the session's own, abstract sockets are meant to be shared between its cells.
    scopes = _SCOPE_ABSTRACT_SOCKETS if shares_host_network else 0
    handled = pack("QQQ", _WRITE_FILE | _REFER | _RESOLVE_UNIX, 0, scopes)
    ruleset = kernel.call("landlock_create_ruleset", handled, len(handled), 0)
    for path in writable:
        target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        # Moving a file between folders is refused wherever it is not granted, even if it is not handled.
        rights = _WRITE_FILE | (_REFER if stat.S_ISDIR(os.fstat(target).st_mode) else 0)
        kernel.call("landlock_add_rule", ruleset, _RULE_PATH_BENEATH, pack("=Qi", rights, target), 0)
        os.close(target)
    kernel.call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)
