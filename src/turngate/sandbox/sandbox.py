"""One session's way to run commands, confined or not."""

import os
import sys
from _thread import allocate_lock
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from turngate.errors import SandboxError
from turngate.sandbox.execution import Execution, OutputListener
from turngate.sandbox.interface import Backend, Command, Confinement, Places, Process

if TYPE_CHECKING:
    from turngate.sandbox.network import AttemptNetwork
    from turngate.sandbox.proxy.names import NameTable
    from turngate.sandbox.unconfined import Unconfined

# The kernel takes no single argument of 128 KiB.
_LONGEST_ARGUMENT = 128 * 1024 - 1
_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin")


class Sandbox:
    def __init__(self, variables: Mapping[str, str], places: Places) -> None:
        self.variables = variables
        self._places = places
        self._host_variables = dict(os.environ)
        self._lock = allocate_lock()
        self._owner = os.getpid()
        self._backend: Backend | None = None
        self._unconfined: Unconfined | None = None
        self._closed = False

    @cached_property
    def bash(self) -> str:
        """The system's own, since PATH may lead into the workspace."""
        paths = (f"{folder}/bash" for folder in _SYSTEM_FOLDERS)
        return next((path for path in paths if os.access(path, os.X_OK)), "bash")

    def argv_for(self, script: str) -> list[str]:
        step = _LONGEST_ARGUMENT // 4  # A character takes up to four bytes.
        if len(script) <= step:
            return [self.bash, "-c", script] if script[:1] not in "-+" else [self.bash, "-c", "--", script]
        parts = [script[start : start + step] for start in range(0, len(script), step)]
        return [self.bash, "-c", 'printf -v _script %s "$@"; set --; eval -- "$_script"', self.bash, *parts]

    def start(
        self,
        confinement: Confinement | None,
        command: Command,
        *,
        may_ask: bool = False,
        on_output: OutputListener | None = None,
    ) -> Execution:
        """With `may_ask`, a connection to an unlisted host is held for `Execution.wait` to return."""
        if sys.platform == "win32":
            _refuse_platform()

        def spawn(streams: Sequence[int]) -> Process:
            if confinement is None:
                return self._get_unconfined().spawn(command, streams)
            return self.backend().spawn(confinement, command, streams)

        def open_network(process: Process, wake: Callable[[], None]) -> AttemptNetwork:
            from turngate.sandbox.network import AttemptNetwork

            assert confinement is not None
            return AttemptNetwork(confinement, process, self._host_variables, self._names, wake if may_ask else None)

        try:
            return Execution(command, spawn, open_network, on_output)
        except OSError as error:
            raise SandboxError(f"the command could not be started: {error}") from None

    def backend(self) -> Backend:
        with self._lock:
            self._check_usable()
            if self._backend is None:
                self._backend = _choose_backend(self.variables, self._places)
            return self._backend

    def has_cached(self, path: str, confinement: Confinement) -> bool:
        """Whether a sandboxed command has put its own version of this path into a tool cache."""
        from turngate.sandbox.scratch import has_cached

        return has_cached(self._places, confinement.workspace, path)

    def close(self, *, wait: bool = True) -> None:
        """Without `wait`, the helpers clear up after this process has gone."""
        if os.getpid() != self._owner:
            return
        with self._lock:
            self._closed = True
        if self._unconfined:
            self._unconfined.close()
        if self._backend:
            self._backend.close(wait=wait)

    @cached_property
    def _names(self) -> NameTable:
        from turngate.sandbox.proxy.names import NameTable

        return NameTable()

    def _get_unconfined(self) -> Unconfined:
        from turngate.sandbox.unconfined import Unconfined

        with self._lock:
            self._check_usable()
            self._unconfined = self._unconfined or Unconfined(self.variables)
            return self._unconfined

    def _check_usable(self) -> None:
        if self._closed:
            raise SandboxError("the session is closed")
        if os.getpid() != self._owner:
            # A fork of the host leaves its parent's cells alone and builds its own.
            self._owner, self._backend, self._unconfined = os.getpid(), None, None


def _refuse_platform() -> None:
    from turngate.sandbox.platforms import unsupported

    raise unsupported()


def _choose_backend(variables: Mapping[str, str], places: Places) -> Backend:
    if sys.platform == "darwin":
        from turngate.sandbox.macos.canaries import proven_backend

        return proven_backend(variables, places)
    if sys.platform != "linux":
        _refuse_platform()
    from turngate.sandbox.linux.backend import LinuxBackend

    return LinuxBackend(variables, places)
