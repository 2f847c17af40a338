"""What this machine's sandbox enforces, found by trying it."""

import platform
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from turngate.errors import SandboxError
from turngate.sandbox import platforms
from turngate.sandbox.probes import catalogue

_FORMAT_VERSION = 1


class Check(NamedTuple):
    ok: bool | None
    """Whether the guard held, the feature worked or the limit was enforced. None if it could not be tried."""
    description: str
    detail: str | None = None
    """What stood in the way, where that is known."""


class Shortfall(NamedTuple):
    lacks: str
    step: str
    """What to do about it."""


class Diagnosis(NamedTuple):
    machine: dict[str, str]
    backend: str | None
    """None if no sandbox can be had."""
    refusal: str | None
    """Why not, and the way forward."""
    guards: dict[str, Check]
    features: dict[str, Check]
    limits: dict[str, Check]
    shortfalls: list[Shortfall]

    def to_dict(self) -> dict[str, Any]:
        groups = {"guards": self.guards, "features": self.features, "limits": self.limits}
        return {
            "version": _FORMAT_VERSION,
            **self._asdict(),
            **{group: {name: check._asdict() for name, check in checks.items()} for group, checks in groups.items()},
            "shortfalls": [shortfall._asdict() for shortfall in self.shortfalls],
        }


def doctor() -> Diagnosis:
    """Try the default policy on throwaway files. It reads no configuration, and leaves nothing behind."""
    machine = {"system": sys.platform, "release": platform.release(), "architecture": platform.machine()}
    try:
        if not platforms.RUNS_COMMANDS:
            raise platforms.unsupported()
        from turngate.sandbox.probes.examine import examine

        backend, findings, shortfalls = examine()
    except SandboxError as error:
        return Diagnosis(machine, None, str(error), *_checks({}), [])
    return Diagnosis(machine, backend, None, *_checks(findings), [Shortfall(*pair) for pair in shortfalls])


def _checks(
    findings: Mapping[str, tuple[bool | None, str | None]],
) -> tuple[dict[str, Check], dict[str, Check], dict[str, Check]]:
    def group(descriptions: Mapping[str, str]) -> dict[str, Check]:
        checks = {}
        for name, description in descriptions.items():
            ok, detail = findings.get(name, (None, None))
            # The errors of a guard that gave way are those of its other tries, which were refused.
            telling = ok is None or (not ok and descriptions is not catalogue.GUARDS)
            checks[name] = Check(ok, description, detail if telling else None)
        return checks

    return group(catalogue.GUARDS), group(catalogue.FEATURES), group(catalogue.LIMITS)
