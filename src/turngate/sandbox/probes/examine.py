"""Every probe, against the back end that a session on this machine would get."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from turngate.errors import SandboxError
from turngate.sandbox.probes.features import FEATURES
from turngate.sandbox.probes.guards import GUARDS
from turngate.sandbox.probes.limits import CAPS, LIMITS
from turngate.sandbox.probes.run import Finding, run_probes, run_unconfined
from turngate.sandbox.probes.site import Site, throwaway_site
from turngate.sandbox.sandbox import Sandbox


class Examination(NamedTuple):
    backend: str
    findings: dict[str, Finding]
    shortfalls: Sequence[tuple[str, str]]


def examine() -> Examination:
    """Raises SandboxError if there is no sandbox to be had."""
    with ThreadPoolExecutor(len(LIMITS)) as threads:
        # A session's caps never change, so each needs a session. The CPU cap alone takes a second.
        limits = threads.map(_try_limit, LIMITS)
        with _session() as (site, sandbox):
            findings = run_probes({**GUARDS, **FEATURES}, site, sandbox.start)
            backend = sandbox.backend()
            shortfalls = [(lacks.replace(str(site.home), "~"), step) for lacks, step in backend.shortfalls()]
        findings |= _guards_that_prove_nothing(findings)
        return Examination(backend.name, findings | dict(zip(LIMITS, limits, strict=True)), shortfalls)


def _guards_that_prove_nothing(findings: dict[str, Finding]) -> dict[str, Finding]:
    with throwaway_site() as site:
        control = run_unconfined(GUARDS, site)
    return {
        name: Finding(None, f"it fails with no sandbox too: {finding.detail}")
        for name, finding in control.items()
        if finding.passed is not False and findings[name].passed
    }


def _try_limit(name: str) -> Finding:
    try:
        with _session() as (site, sandbox):
            return run_probes({name: LIMITS[name]}, site, sandbox.start, CAPS[name], explain=False)[name]
    except SandboxError as error:
        return Finding(False, str(error))


@contextmanager
def _session() -> Iterator[tuple[Site, Sandbox]]:
    with throwaway_site() as site:
        sandbox = Sandbox(site.variables, site.places)
        try:
            yield site, sandbox
        finally:
            sandbox.close()
