"""Runs each command in a plain cell, under `sandbox-exec`."""

import os
import shutil
import socket
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib.machinery import SourceFileLoader
from itertools import count

from turngate.errors import SandboxError
from turngate.sandbox.cells import Cell, Pool
from turngate.sandbox.interface import Command, Confinement, Places, Process, Report
from turngate.sandbox.macos import programs
from turngate.sandbox.macos.log import DenialLog
from turngate.sandbox.macos.places import OwnPlaces
from turngate.sandbox.macos.profile import profile_arguments
from turngate.sandbox.macos.reports import as_refusal
from turngate.sandbox.proxy.variables import proxy_variables
from turngate.sandbox.survey import Survey, Surveys
from turngate.sandbox.unconfined import PlainCell

# The loader and the system's libraries act on these before `sandbox-exec` has confined itself.
_SET_ONLY_INSIDE = ("DYLD_", "LD_", "Malloc", "OBJC_", "OS_", "XPC_", "_")
_RUN_PYTHON = "import sys; _, source, *sys.argv = sys.argv; exec(source, {'__name__': '__main__'})"
_SHORTFALLS = (
    (
        "macOS has no loopback of the sandbox's own, so a command cannot serve a port unasked",
        "name the port with `--publish PORT`, or run turngate in a Linux container",
    ),
    (
        "macOS has no copy-on-write view of tool caches, so each workspace fills its own",
        "run turngate in a Linux container",
    ),
)
_NO_LOG = (
    "the system log cannot be read, so a refused write or connection is not named and no narrow grant is offered",
    "use an administrator's account, which `log stream` requires",
)


class SeatbeltCell(PlainCell):
    survey: Survey
    log: DenialLog | None = None
    tag = ""
    can_start = True

    def read_report(self) -> Report:
        report = super().read_report()
        if report.exit_code in (126, 127) and not self.can_start:
            return report._replace(not_started=True)
        if self.log is None or report.terminal is not None:
            return report
        # A command that succeeded is never retried, so its denials are not worth waiting for.
        if report.exit_code != 0:
            self.log.catch_up()
        refusals = (as_refusal(violation, self.survey.table) for violation in self.log.take(self.tag))
        return report._replace(refusals=list(dict.fromkeys(filter(None, refusals))))


class SeatbeltBackend:
    name = "seatbelt"

    def __init__(self, variables: Mapping[str, str], places: Places) -> None:
        self._variables = variables
        self._own = OwnPlaces(places)
        self._surveys = Surveys(places.home)
        self._pool = Pool()
        self._lock = threading.Lock()
        self._session_tag = f"turngate-{os.urandom(8).hex()}"
        self._attempts = count(1)
        self._log: DenialLog | None = None
        self._closed = False

    def shortfalls(self) -> Sequence[tuple[str, str]]:
        return _SHORTFALLS if self._working_log() else (_NO_LOG, *_SHORTFALLS)

    def spawn(self, confinement: Confinement, command: Command, streams: Sequence[int]) -> Process:
        with self._lock:
            self._check_open()
            policy, own = self._own.fit(confinement.files, confinement.workspace, for_python=bool(command.python_file))
        survey = self._surveys.of(policy)
        tag = f"{self._session_tag}-{next(self._attempts)}"
        with ExitStack() as held:
            if log := self._working_log() if command.explain else None:
                log.listen_for(tag)
                held.callback(log.forget, tag)
            # A port for each attempt, so that the next one's proxy gets none of this one's connections.
            proxy = None if confinement.network.unrestricted else socket.create_server(("127.0.0.1", 0))
            port = held.enter_context(proxy).getsockname()[1] if proxy else None
            proxied = proxy_variables(port) if port else {}
            variables = {**self._variables, **own, **proxied, "PWD": command.cwd, **command.env}
            wrapped = _wrapped(command, profile_arguments(confinement, survey, tag, port), variables)

            def run(cell: Cell) -> None:
                assert isinstance(cell, SeatbeltCell)
                cell.survey, cell.log, cell.tag, cell.sees_reads = survey, log, tag, log is not None
                cell.proxy_socket = proxy.fileno() if proxy else None
                cell.can_start = bool(command.python_file) or _can_start(command, variables.get("PATH") or os.defpath)
                cell.run(wrapped, streams, marker=tag)

            cell = self._pool.run(None, lambda: SeatbeltCell(self._pool, {}), run)
            cell.on_release = held.pop_all().close
        return cell

    def close(self, *, wait: bool) -> None:
        with self._lock:
            self._closed = True
        self._pool.close()
        self._surveys.close()
        if self._log:
            self._log.close()
        self._own.close()

    def _working_log(self) -> DenialLog | None:
        with self._lock:
            self._check_open()
            self._log = self._log or DenialLog(self._session_tag)
            return self._log if self._log.works else None

    def _check_open(self) -> None:
        if self._closed:
            raise SandboxError("the session is closed")


def _wrapped(command: Command, profile: Sequence[str], variables: Mapping[str, str | None]) -> Command:
    argv = list(command.argv)
    if command.python_file:
        # The helper is outside the sandbox, so a fork of it will not do.
        source = SourceFileLoader("__main__", command.python_file).get_source("__main__") or ""
        argv = [os.path.realpath(sys.executable), "-I", "-S", "-B", "-X", "utf8", "-c", _RUN_PYTHON, source, *argv]
    if "=" in argv[0]:  # `env` would take it for a variable.
        argv = ["/bin/sh", "-c", 'exec "$0" "$@"', *argv]
    late = {name: value for name, value in variables.items() if name.startswith(_SET_ONLY_INSIDE)}
    settings = [f"{name}={value}" for name, value in late.items() if value is not None]
    # `env` also gives a missing program its usual status, 127.
    return command._replace(
        argv=[programs.SANDBOX_EXEC, *profile, "--", programs.ENV, "--", *settings, *argv],
        env={name: value for name, value in variables.items() if name not in late},
        python_file=None,
    )


def _can_start(command: Command, search_path: str) -> bool:
    name = command.argv[0]
    folders = [""] if "/" in name else search_path.split(":")
    return any(shutil.which(os.path.join(command.cwd, folder, name)) for folder in folders)
