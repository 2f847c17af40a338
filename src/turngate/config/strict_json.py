"""JSON in which a repeated key is an error. Otherwise the last would win, and a guard or a refusal could vanish."""

import json


def loads(text: str) -> object:
    """Raises ValueError, or RecursionError for absurd nesting."""
    return json.loads(text, object_pairs_hook=_unique)


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    table: dict[str, object] = {}
    for name, value in pairs:
        if name in table:
            raise ValueError(f"the key {name!r} is given twice")
        table[name] = value
    return table
