"""The inputs that both tools take."""

from collections.abc import Mapping
from typing import Any

from turngate.errors import InputError
from turngate.gate.inputs import seconds, whole_number

SHORTEST_WAIT = 0.25
_BYTES_PER_TOKEN = 4
_DEFAULT_TOKENS = 10_000
_LARGEST_SIDE = 0xFFFF


def wait_seconds(input: Mapping[str, Any], default: float, longest: float) -> float:
    if input.get("yield_time_ms") == 0:
        return SHORTEST_WAIT
    return min(max(seconds(input, "yield_time_ms") or default, SHORTEST_WAIT), longest)


def output_bytes(input: Mapping[str, Any]) -> int:
    tokens = whole_number(input, "max_output_tokens")
    if tokens is not None and tokens < 1:
        raise InputError(f"`max_output_tokens` must be above zero, not {tokens}")
    return (tokens or _DEFAULT_TOKENS) * _BYTES_PER_TOKEN


def terminal_size(input: Mapping[str, Any], *, has_terminal: bool) -> tuple[int, int] | None:
    rows, columns = whole_number(input, "rows"), whole_number(input, "columns")
    if rows is None and columns is None:
        return None
    if not has_terminal:
        raise InputError("`rows` and `columns` are for a command that was started with `tty`")
    if not (rows and columns and 0 < rows <= _LARGEST_SIDE and 0 < columns <= _LARGEST_SIDE):
        raise InputError(f"`rows` and `columns` are given together, each from 1 to {_LARGEST_SIDE}")
    return rows, columns
