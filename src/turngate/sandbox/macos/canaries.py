"""Seatbelt is undocumented and changes with macOS, so it has to prove itself before it is trusted."""

import os
import select
from collections.abc import Mapping
from functools import cache, partial
from typing import NoReturn

from turngate.errors import SandboxError
from turngate.sandbox.execution import Execution
from turngate.sandbox.interface import Backend, Command, Confinement, Places
from turngate.sandbox.macos import programs
from turngate.sandbox.macos.backend import SeatbeltBackend
from turngate.sandbox.probes import catalogue
from turngate.sandbox.probes.features import FEATURES
from turngate.sandbox.probes.guards import GUARDS
from turngate.sandbox.probes.run import run_probes
from turngate.sandbox.probes.site import throwaway_site

_WAY_FORWARD = (
    "Run turngate in a Linux container, where `--sandbox external-sandbox` leaves the confining to the container"
)
# A profile that let nothing work would pass every guard.
_CANARIES = {**GUARDS, "write_workspace": FEATURES["write_workspace"]}


def proven_backend(variables: Mapping[str, str], places: Places) -> Backend:
    _prove(programs.SANDBOX_EXEC)
    return SeatbeltBackend(variables, places)


@cache
def _prove(sandbox_exec: str) -> None:
    """Once in a process. Nothing is kept on disk, where it could outlive an update of the system."""
    if not os.access(sandbox_exec, os.X_OK):
        raise SandboxError(f"this Mac has no {sandbox_exec}, so nothing was run. {_WAY_FORWARD}")
    if not hasattr(select, "poll"):
        raise SandboxError("this Python was built without select.poll, so nothing was run. Use python.org's build")
    with throwaway_site() as site:
        backend = SeatbeltBackend(site.variables, site.places)
        try:
            findings = run_probes(_CANARIES, site, partial(_start, backend), explain=False)
        except SandboxError as error:
            nested = "Seatbelt cannot be entered twice: inside another sandbox, use `--sandbox external-sandbox`"
            advice = nested if "sandbox_apply" in str(error) else _WAY_FORWARD
            raise SandboxError(f"Seatbelt could not be tried, so nothing was run ({error}). {advice}") from None
        finally:
            backend.close(wait=True)
    descriptions = catalogue.GUARDS | catalogue.FEATURES
    if failed := [f"\n  {descriptions[name]}" for name, finding in findings.items() if not finding.passed]:
        raise SandboxError(
            f"Seatbelt failed its trial on this Mac, so nothing was run. These did not hold:{''.join(failed)}\n"
            + _WAY_FORWARD
        )


def _start(backend: Backend, confinement: Confinement, command: Command) -> Execution:
    return Execution(command, partial(backend.spawn, confinement, command), _no_proxy, None)


def _no_proxy(*_: object) -> NoReturn:
    raise SandboxError("another program connected to the trial's proxy port")
