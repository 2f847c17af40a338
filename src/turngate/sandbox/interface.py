"""What every back end is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Protocol

from turngate.policy.denials import Refusal
from turngate.policy.filesystem import FileSystemPolicy
from turngate.policy.limits import Limits
from turngate.policy.profiles import NetworkPolicy
from turngate.sandbox.streams import Feed

if TYPE_CHECKING:
    from turngate.sandbox.survey import Survey

OUTPUT_CAP = 1 << 20


class Places(NamedTuple):
    home: str
    state_folders: tuple[str, ...]
    """The first that can be written holds temporary files and tool caches."""
    cache_variables: Mapping[str, str | None]
    """For each tool cache, the variable that moves it."""


class Confinement(NamedTuple):
    """Everything that one attempt may do."""

    files: FileSystemPolicy
    network: NetworkPolicy
    workspace: str
    """Whose tool caches it uses."""
    connect: tuple[str, ...] = ()
    publish: tuple[int, ...] = ()


class Terminal(NamedTuple):
    rows: int = 24
    columns: int = 80
    streams: tuple[int, ...] = (0, 1, 2)
    """The streams that are the terminal. Its output counts as stdout, or as stderr if 1 is not among them."""
    echo: bool = True


class Command(NamedTuple):
    """A request for the sandbox to execute."""

    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str | None] = MappingProxyType({})
    """Changes to the session's environment; None removes a variable."""
    stdin: bytes | Feed | None = None
    """None is an input that is at its end."""
    keep_stdin_open: bool = False
    """For `Execution.write`."""
    timeout: float | None = None
    output_cap: int | None = OUTPUT_CAP
    keep_tail: bool = True
    """Whether capped output keeps its end as well as its start."""
    merge_streams: bool = False
    terminal: Terminal | None = None
    keep_background: bool = False
    """Let what the command leaves running live on."""
    limits: Limits = Limits()
    python_file: str | None = None
    """Instead of a program, run this file as `__main__`, with `argv` as `sys.argv`.

    It starts in well under a millisecond on a warm cell. It may import only `os`, `sys`, `stat`, `errno`,
    `marshal` and `_thread`, because the standard library may be out of the sandbox's sight.
    """
    explain: bool = True
    """Whether anyone will look at the denials."""


class Report(NamedTuple):
    """News from a running command."""

    exit_code: int | None
    """The first process's, once it has ended; 128 + n for signal n."""
    finished: bool
    """Whether no process is left."""
    refusals: Sequence[tuple[str, str]] = ()
    """Operation and target, each once, before they are checked against the host."""
    leftovers: bool = False
    """Whether processes outlived the first."""
    limit: str | None = None
    """The field of `Limits` that the command ran into."""
    appeared: Sequence[str] = ()
    """Protected names that came into being while it ran."""
    not_started: bool = False
    """Whether the exit code stands for a program that is missing or cannot be run."""
    terminal: int | None = None
    """The master side, in the first report of a command that has a terminal."""


class Output(NamedTuple):
    """What a command has done since its output was last taken."""

    exit_code: int | None
    stdout: bytes
    stderr: bytes
    truncated: bool
    refusals: Sequence[Refusal]


class Process(Protocol):
    """A command that a back end has started, with all its descendants."""

    survey: Survey | None
    """What its sandbox was built from. None if nothing confines it."""
    sees_reads: bool
    """Whether its refusals cover reads of hidden paths."""
    has_own_tmp: bool
    """Whether the host's /tmp is out of its sight, so that a file there is reported as missing."""
    proxy_socket: int | None
    lookup_socket: int | None

    fileno: Callable[[], int]
    """Readable when `read_report` will not block."""

    def read_report(self) -> Report:
        """Raises SandboxError if the sandbox was lost."""

    def admits(self, proxy_port: int, client: tuple[str, int]) -> bool:
        """Whether a connection to its proxy socket is the command's own."""

    def request_report(self) -> None: ...

    def send_signal(self, number: int) -> None:
        """SIGKILL reaches every process; any other signal, the first one's group. Safe from any thread."""

    def release(self) -> None:
        """Give back what it holds. If it has not finished, end it by force first."""


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    def shortfalls(self) -> Sequence[tuple[str, str]]:
        """What this machine has been found to lack, each with the step that would mend it."""

    def spawn(self, confinement: Confinement, command: Command, streams: Sequence[int]) -> Process:
        """Start the command on copies of the descriptors. Raises SandboxError rather than confine it less."""

    def close(self, *, wait: bool) -> None: ...
