"""Unified diffs for a question, in time linear in the file."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from turngate.tools.files.content import Content
from turngate.tools.files.lines import Lines

MOST_BYTES_SHOWN = 1 << 20
_CONTEXT = 3
_MOST_LINES_COMPARED = 2000


class Edit(NamedTuple):
    """The lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: Sequence[bytes]


def describe(before: bytes | None, after: Content | None, edits: Sequence[Edit] | None = None) -> dict[str, Any]:
    """One entry of a request's `changes`. None stands for no file."""
    old = Lines(before or b"")
    if edits is None:
        edits = _compare(list(old), bytes(after or b"").splitlines(keepends=True))
    diff = b"".join(_hunks(old, edits)).decode(errors="backslashreplace")
    return {"type": "add" if before is None else "delete" if after is None else "update", "diff": diff}


def is_showable(content: bytes | None) -> bool:
    return content is not None and len(content) <= MOST_BYTES_SHOWN and b"\0" not in content


def not_shown(what: str) -> str:
    """A line that no line of a file can be taken for."""
    return f"\\ {what}\n"


def _compare(old: list[bytes], new: list[bytes]) -> list[Edit]:
    shorter = min(len(old), len(new))
    head = next((index for index in range(shorter) if old[index] != new[index]), shorter)
    tail = next((index for index in range(shorter - head) if old[~index] != new[~index]), shorter - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if not (old and new) or len(old) + len(new) > _MOST_LINES_COMPARED:
        return [Edit(head, head + len(old), new)] if old or new else []
    from difflib import SequenceMatcher

    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [Edit(head + start, head + end, new[first:last]) for tag, start, end, first, last in steps if tag != "equal"]


def _hunks(old: Lines, edits: Sequence[Edit]) -> Iterator[bytes]:
    groups: list[list[Edit]] = []
    for edit in edits:
        if not groups or edit.start - groups[-1][-1].end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(edit)
    shift = 0
    for group in groups:
        first, last = max(0, group[0].start - _CONTEXT), min(len(old), group[-1].end + _CONTEXT)
        growth = sum(len(edit.lines) - (edit.end - edit.start) for edit in group)
        yield b"@@ -%s +%s @@\n" % (_span(first, last - first), _span(first + shift, last - first + growth))
        shift += growth
        for edit in group:
            yield _signed(b" ", old.text(first, edit.start).splitlines())
            yield _signed(b"-", old.text(edit.start, edit.end).splitlines())
            yield _signed(b"+", [line.rstrip(b"\r\n") for line in edit.lines])
            first = edit.end
        yield _signed(b" ", old.text(first, last).splitlines())


def _span(start: int, length: int) -> bytes:
    return b"%d" % (start + 1) if length == 1 else b"%d,%d" % (start + bool(length), length)


def _signed(sign: bytes, lines: list[bytes]) -> bytes:
    return b"%s%s\n" % (sign, (b"\n" + sign).join(lines)) if lines else b""
