"""What the sandbox refused, less what is harmless, as a short list."""

from collections.abc import Callable, Iterable, Sequence
from posixpath import commonpath
from typing import Literal, NamedTuple

from turngate.policy import operations
from turngate.policy.paths import name_of, parent
from turngate.policy.value import Value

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
    followed_by: tuple[str, ...] = ()
    """Paths that the program is known to write once it gets past this."""


class Denial(Value):
    __slots__ = __match_args__ = ("op", "target", "count", "network_context", "reason")

    def __init__(
        self,
        op: Literal["read", "write", "connect"],
        target: str,
        count: int = 1,
        network_context: NetworkContext | None = None,
        reason: str | None = None,
    ) -> None:
        self.op = op
        self.target = target
        self.count = count
        """Above 1, `target` is a folder, `host:*` or `*`, and stands for at least that many refusals."""
        self.network_context = network_context
        self.reason = reason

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
    if target.startswith("/tmp/hsperfdata_"):  # Every JVM's counters.
        return True
    name = name_of(target)
    if operation == operations.MAKE_FOLDER:
        return name in ("__pycache__", ".pytest_cache") or name.startswith("pytest-cache-files-")
    if operation in (operations.REMOVE, operations.REMOVE_FOLDER, operations.READ):
        return "/.npm/_logs/" in target
    if parent(target) == "/var/tmp" and name.endswith((".swp", ".swx")):  # Vim's second choice, before /tmp.
        return True
    bytecode = ".pyc" in name and name_of(parent(target)) == "__pycache__"
    return bytecode or name in _HISTORY_FILES or "/.pytest_cache/" in target or "/.npm/_" in target


def fold(refusals: Sequence[Refusal]) -> list[Denial]:
    """List each refusal once. Where there are too many, a folder or host stands for those in it."""
    denials = list({(denial.op, denial.target): denial for denial in map(_denial, refusals)}.values())
    if len(denials) <= MOST_DENIALS:
        return denials
    paths = [denial for denial in denials if denial.target.startswith("/")]
    endpoints = [denial for denial in denials if not denial.target.startswith("/")]
    endpoints = _fold_endpoints(endpoints, max(MOST_DENIALS - len(paths), MOST_DENIALS // 2))
    return [*_fold_paths(paths, MOST_DENIALS - len(endpoints)), *endpoints]


def _denial(refusal: Refusal) -> Denial:
    if refusal.operation in operations.CONNECTIONS:
        return Denial("connect", refusal.target, network_context=refusal.network, reason=refusal.reason)
    return Denial("read" if refusal.operation == operations.READ else "write", refusal.target, reason=refusal.reason)


def _fold_endpoints(denials: list[Denial], room: int) -> list[Denial]:
    if len(denials) > room:
        by_host = _grouped(denials, lambda denial: denial.target.rpartition(":")[0])
        denials = [_stand_in(f"{host}:*", group) for host, group in by_host.items()]
    return denials if len(denials) <= room else [*denials[: room - 1], _stand_in("*", denials[room - 1 :])]


def _fold_paths(denials: list[Denial], room: int) -> list[Denial]:
    """Start with one line for each operation, and open up the folders with the fewest entries while there is room."""
    branches = [_Branch.of(group) for group in _grouped(denials, lambda denial: denial.op).values()]
    while closed := [branch for branch in branches if 1 < len(branch.parts) <= room - len(branches) + 1]:
        at = branches.index(min(closed, key=lambda branch: len(branch.parts)))
        branches[at : at + 1] = map(_Branch.of, branches[at].parts)
    return [_stand_in(branch.folder, branch.denials) for branch in branches]


class _Branch(NamedTuple):
    folder: str
    """The deepest path that holds all the denials."""
    denials: list[Denial]
    parts: list[list[Denial]]

    @staticmethod
    def of(denials: list[Denial]) -> _Branch:
        folder = commonpath([denial.target for denial in denials])
        parts = _grouped(denials, lambda denial: denial.target[len(folder) :].lstrip("/").partition("/")[0])
        return _Branch(folder, denials, list(parts.values()))


def _grouped(denials: Iterable[Denial], key: Callable[[Denial], str]) -> dict[str, list[Denial]]:
    groups: dict[str, list[Denial]] = {}
    for denial in denials:
        groups.setdefault(key(denial), []).append(denial)
    return groups


def _stand_in(target: str, denials: list[Denial]) -> Denial:
    return denials[0] if len(denials) == 1 else Denial(denials[0].op, target, sum(denial.count for denial in denials))
