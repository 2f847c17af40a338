"""A session's tools, as plain functions for a model."""

from collections.abc import Collection
from typing import Any, NamedTuple

from turngate import AsyncSession, ConfigError, Session

AnySession = Session | AsyncSession


class Spec(NamedTuple):
    name: str
    description: str
    input_schema: dict[str, Any]


def specs(session: AnySession, names: Collection[str] | None) -> list[Spec]:
    known = {spec["name"]: Spec(**spec) for spec in session.tool_specs("anthropic")}
    if names is None:
        return list(known.values())
    if isinstance(names, str) or not known.keys() >= set(names):
        raise ConfigError(f"names must be a list of the session's tools ({', '.join(known)}), not {names!r}")
    return [known[name] for name in names]
