"""What the sandbox refused, less what is harmless, as a short list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from turngate.policy import operations
from turngate.policy.paths import name_of, parent

MOST_DENIALS = 20

_HISTORY_FILES = frozenset(
    [
        ".bash_history",
        ".zsh_history",
        ".python_history",
        ".node_repl_history",
        ".sqlite_history",
        ".psql_history",
        ".lesshst",
        ".viminfo",
        ".viminfo.tmp",
        ".wget-hsts",
    ]
)
# The C library tries these on every look-up or log line, and does without them.
_OPTIONAL_SOCKETS = (
    "/run/nscd/",
    "/var/run/nscd/",
    "/run/systemd/userdb/",
    "/run/systemd/resolve/",
    "/run/systemd/journal/",
    "/run/avahi-daemon/",
    "/var/lib/sss/pipes/",
    "/dev/log",
)


class NetworkContext(NamedTuple):
    host: str
    port: int
    protocol: str
    address: str | None = None
    """The local address that the host resolves to, where that is what needs approval."""


class Refusal(NamedTuple):
    """One refused operation, with what is needed to work out a grant."""

    operation: str
    """One of `turngate.policy.operations`."""
    target: str
    grant: tuple[str, ...] = ()
    """For the proxy: the `connect` entries that would allow it. Empty if nothing can."""
    network: NetworkContext | None = None
    reason: str | None = None
    answered: bool = False
    """Whether it was asked about while the command waited, and the answer was no."""


@dataclass(slots=True)
class Denial:
    op: Literal["read", "write", "connect"]
    target: str
    count: int = 1
    """Above 1, `target` is a folder or host that stands for that many refusals in it."""
    network_context: NetworkContext | None = None
    reason: str | None = None

    def to_dict(self) -> dict[str, object]:
        record: dict[str, object] = {"op": self.op, "target": self.target}
        if self.count > 1:
            record["count"] = self.count
        if self.network_context:
            record["network_context"] = self.network_context._asdict()
        if self.reason:
            record["reason"] = self.reason
        return record


def is_harmless(operation: str, target: str) -> bool:
    """Whether programs try this in passing and carry on the same without it."""
    if operation == operations.UNIX_SOCKET:
        return target.startswith(_OPTIONAL_SOCKETS)
    name = name_of(target)
    if operation == operations.MAKE_FOLDER:
        return name in ("__pycache__", ".pytest_cache") or name.startswith("pytest-cache-files-")
    if operation in (operations.REMOVE, operations.REMOVE_FOLDER, operations.READ):
        return "/.npm/_logs/" in target
    bytecode = ".pyc" in name and name_of(parent(target)) == "__pycache__"
    return bytecode or name in _HISTORY_FILES or "/.pytest_cache/" in target or "/.npm/_" in target


def without_drafts(refusals: Sequence[Refusal]) -> list[Refusal]:
    """Leave out the random name of a file's new content where the file itself is among the refusals."""
    replaced = {parent(refusal.target) for refusal in refusals if refusal.operation == operations.REPLACE}
    return [
        refusal
        for refusal in refusals
        if refusal.operation != operations.CREATE
        or not (parent(refusal.target) in replaced and operations.is_draft_name(name_of(refusal.target)))
    ]


def fold(refusals: Sequence[Refusal]) -> list[Denial]:
    """List each refusal once. Where there are too many, the most crowded folder or host stands for what is in it."""
    denials = list({(denial.op, denial.target): denial for denial in map(_denial, refusals)}.values())
    while len(denials) > MOST_DENIALS:
        groups = _grouped(denials)
        crowded = sorted((key for key in groups if len(groups[key]) > 1), key=lambda key: -len(groups[key]))
        if not crowded:
            crowded = [key for key in groups if key[1].count("/") == max(key[1].count("/") for key in groups)]
        if not (folded := _merged(denials, groups, crowded)):
            return denials[:MOST_DENIALS]
        denials = folded
    return denials


def _denial(refusal: Refusal) -> Denial:
    if refusal.operation in operations.CONNECTIONS:
        return Denial("connect", refusal.target, network_context=refusal.network, reason=refusal.reason)
    return Denial("read" if refusal.operation == operations.READ else "write", refusal.target, reason=refusal.reason)


def _grouped(denials: Iterable[Denial]) -> dict[tuple[str, str], list[Denial]]:
    groups: dict[tuple[str, str], list[Denial]] = {}
    for denial in denials:
        if denial.target.startswith("/"):
            groups.setdefault((denial.op, parent(denial.target)), []).append(denial)
    return groups


def _merged(
    denials: list[Denial], groups: dict[tuple[str, str], list[Denial]], keys: list[tuple[str, str]]
) -> list[Denial] | None:
    """Fold groups in the given order until the list is short enough. None if nothing is left to fold."""
    excess = len(denials) - MOST_DENIALS
    stand_ins: dict[int, Denial | None] = {}
    for key in keys:
        members = groups[key]
        if excess <= 0 or (len(members) == 1 and members[0].target == "/"):
            continue
        stand_ins.update(dict.fromkeys(map(id, members)))
        stand_ins[id(members[0])] = Denial(members[0].op, key[1], sum(member.count for member in members))
        excess -= len(members) - 1
    return [kept for denial in denials if (kept := stand_ins.get(id(denial), denial))] if stand_ins else None
