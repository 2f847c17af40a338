"""Caps on what one command may use."""

from typing import NamedTuple

from turngate.errors import ConfigError, choose_from


class Limits(NamedTuple):
    memory_bytes: int | None = None
    processes: int | None = 4096
    cpu_seconds: int | None = None
    file_bytes: int | None = None


_NAMES = {"memory_bytes": "memory", "processes": "process", "cpu_seconds": "CPU time", "file_bytes": "file size"}


def describe_hit(limit: str, limits: Limits) -> str:
    return f"it hit the {_NAMES[limit]} cap ({limit} = {getattr(limits, limit)})"


def parse_limits(given: object, base: Limits) -> Limits:
    """A mapping changes only the caps that it names; None in it lifts one."""
    if given is None:
        return base
    caps = given._asdict() if isinstance(given, Limits) else given
    if not isinstance(caps, dict):
        raise ConfigError(f"limits must be a Limits or a dict, not {given!r}")
    for name, value in caps.items():
        if name not in Limits._fields:
            raise ConfigError(choose_from("limit", name, Limits._fields))
        if value is not None and (type(value) is not int or value < 1):
            raise ConfigError(f"limit {name!r} must be a whole number above zero, not {value!r}")
    return base._replace(**caps)
