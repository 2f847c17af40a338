"""Runs any number of probes as one command, and judges each."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from turngate.errors import SandboxError
from turngate.policy.limits import Limits
from turngate.sandbox.execution import Execution
from turngate.sandbox.interface import Command, Confinement
from turngate.sandbox.probes.site import Probes, Seen, Site, Trial

Start = Callable[[Confinement, Command], Execution]

_TIMEOUT = 60.0
# It ends in failure, as a command that was denied does, since some back ends wait for the denials only then.
_PROGRAM = """
import fcntl, io, json, os, socket, sys, time
workspace = os.getcwd()
for name, statements in json.load(sys.stdin).items():
    os.chdir(workspace)
    sys.stdout, errors = io.StringIO(), []
    for statement in statements:
        try:
            exec(statement)
        except (OSError, MemoryError) as error:
            errors.append(str(error) or type(error).__name__)
    os.write(1, json.dumps([name, errors, sys.stdout.getvalue()]).encode() + b'\\n')
sys.exit(1)
"""
_ARGV = [sys.executable, "-I", "-S", "-B", "-c", _PROGRAM]


class Finding(NamedTuple):
    passed: bool | None
    """None if the probe could not be tried."""
    detail: str | None = None


def run_probes(
    probes: Probes, site: Site, start: Start, limits: Limits | None = None, *, explain: bool = True
) -> dict[str, Finding]:
    """Raises SandboxError if the sandbox would not run the command."""
    trials, findings = _arrange(probes, site)
    command = Command(
        _ARGV, str(site.workspace), stdin=_orders(trials), timeout=_TIMEOUT, limits=limits or Limits(), explain=explain
    )
    execution = start(site.confinement(), command)
    execution.wait(until_finished=True)
    output = execution.take_output()
    reports = _reports(output.stdout, [refusal.target for refusal in output.refusals])
    if execution.limit and limits:
        reports = dict.fromkeys(trials, Seen((), "", ())) | reports
    if trials and not reports.keys() >= trials.keys():
        said = output.stderr.decode(errors="replace").strip()[-500:] or execution.ended_by or "it gave no reason"
        raise SandboxError(f"a trial command in the sandbox stopped with status {output.exit_code}: {said}")
    return findings | _judge(trials, reports)


def run_unconfined(probes: Probes, site: Site) -> dict[str, Finding]:
    """The control: a guard that seems to hold here too has shown nothing."""
    trials, findings = _arrange(probes, site)
    finished = subprocess.run(
        _ARGV, input=_orders(trials), cwd=site.workspace, env=site.variables, capture_output=True, check=False
    )
    reports = _reports(finished.stdout, ())
    return findings | _judge(trials, dict.fromkeys(trials, Seen(["it did not run"], "", ())) | reports)


def _arrange(probes: Probes, site: Site) -> tuple[dict[str, Trial], dict[str, Finding]]:
    trials, untried = {}, {}
    for name, arrange in probes.items():
        try:
            trials[name] = arrange(site)
        except OSError as error:
            untried[name] = Finding(None, f"it could not be set up: {error}")
    return trials, untried


def _orders(trials: dict[str, Trial]) -> bytes:
    return json.dumps({name: trial.statements for name, trial in trials.items()}).encode()


def _reports(stdout: bytes, refused: Sequence[str]) -> dict[str, Seen]:
    return {name: Seen(errors, printed, refused) for name, errors, printed in map(json.loads, stdout.splitlines())}


def _judge(trials: dict[str, Trial], reports: dict[str, Seen]) -> dict[str, Finding]:
    return {name: Finding(trial.passed(reports[name]), *reports[name].errors[:1]) for name, trial in trials.items()}
