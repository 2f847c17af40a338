"""The line on which each key of a TOML file is written, which `tomllib` does not keep."""

import re
import tomllib
from collections.abc import Iterator

Key = tuple[str | int, ...]

# The text is known to be valid, so it is enough to step over strings and comments and to count brackets.
_TOKEN = re.compile(
    r'''"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"{3,5}|"[^"\\]*(?:\\.[^"\\]*)*"|'{3}.*?'{3,5}|'[^']*'|#[^\n]*|[\[\]{}=\n]''',
    re.DOTALL,
)


def key_lines(text: str) -> dict[Key, int]:
    """A key inside an inline table is left out: it is on the line of the nearest key above it that is here."""
    lines: dict[Key, int] = {}
    last_index: dict[Key, int] = {}
    table: Key = ()
    for line, head, element_lines in _statements(text):
        if head.startswith("["):
            key = table = _table_key(head, last_index)
        else:
            key = (*table, *_names(f"{head}=0"))
        for length in range(1, len(key) + 1):
            lines.setdefault(key[:length], line)
        lines.update(((*key, index), number) for index, number in enumerate(element_lines))
    return lines


def _table_key(header: str, last_index: dict[Key, int]) -> Key:
    key: Key = ()
    for name in _names(header):
        key = (*key, last_index[key], name) if key in last_index else (*key, name)
    if not header.startswith("[["):
        return key
    last_index[key] = last_index.get(key, -1) + 1
    return (*key, last_index[key])


def _names(statement: str) -> Iterator[str]:
    value: object = tomllib.loads(statement)
    while isinstance(value, dict) and value:
        name, value = next(iter(value.items()))
        yield name


def _statements(text: str) -> Iterator[tuple[int, str, list[int]]]:
    """Each statement's first line, its header or key as written, and the lines of the tables in its array."""
    text += "\n"
    start = depth = 0
    line = first_line = 1
    equals: int | None = None
    element_lines: list[int] = []
    for token in _TOKEN.finditer(text):
        mark = token[0]
        line += mark.count("\n")
        if mark == "{" and depth == 1:
            element_lines.append(line)
        depth += (mark in ("[", "{")) - (mark in ("]", "}"))
        if depth == 0 and mark == "=":
            equals = token.start()
        elif depth == 0 and mark == "\n":
            head = text[start : token.start() if equals is None else equals].strip()
            if head and not head.startswith("#"):
                yield first_line, head, element_lines
            start, first_line, equals, element_lines = token.end(), line, None, []
