"""Applies the hunks of one update to the bytes of one file."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from turngate.errors import InputError
from turngate.text import printable
from turngate.tools.files.content import Content
from turngate.tools.files.diffs import Edit
from turngate.tools.files.lines import Lines
from turngate.tools.patch.matching import Finder, as_text
from turngate.tools.patch.parser import Hunk, old_lines


class Updated(NamedTuple):
    content: Content
    edits: list[Edit]


def new_file(hunk: Hunk) -> Content:
    return Content([as_text(hunk.lines).replace(b"\n+", b"\n")[1:]])


def update(content: bytes, hunks: Sequence[Hunk], path: str, *, may_quote: bool = True) -> Updated:
    """Lines that no hunk removes keep their bytes. New lines end as the file's first line does."""
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and b"\0" in content:
        raise InputError(f"Failed to update {printable(path)}: it is UTF-16, which a patch cannot edit")
    mark = BOM_UTF8 if content.startswith(BOM_UTF8) and not _spell_out_a_mark(hunks) else b""
    lines = Lines(content, len(mark))
    finder = Finder(lines, lambda: _sought(hunks))
    edits = sorted(_edits(finder, hunks, path, may_quote), key=attrgetter("start"))
    return Updated(Content([mark, *_pieces(lines, edits)], content), edits)


def _pieces(lines: Lines, edits: Sequence[Edit]) -> Iterator[bytes | range]:
    count, ending = len(lines), lines.first_ending() or b"\n"
    kept_from = 0
    for start, end, added in (*edits, Edit(count, count, [])):
        if kept_from < start:
            yield range(lines.offset(kept_from), lines.offset(start))
            if start == count and not lines.content.endswith((b"\n", b"\r")):
                yield ending
        if added:
            yield ending.join(added) + ending
        kept_from = max(kept_from, end)


def _sought(hunks: Sequence[Hunk]) -> bytes:
    anchors = [hunk.anchor for hunk in hunks if hunk.anchor is not None]
    return as_text(anchors + [line for hunk in hunks for line in old_lines(hunk.lines)])


def _spell_out_a_mark(hunks: Sequence[Hunk]) -> bool:
    return any(line[1:2] == "\ufeff" for hunk in hunks for line in (*hunk.lines, f" {hunk.anchor}"))


def _edits(finder: Finder, hunks: Sequence[Hunk], path: str, may_quote: bool) -> Iterator[Edit]:
    def mismatch(number: int, *, of_anchor: bool) -> InputError:
        from turngate.tools.patch.mismatch import describe_mismatch

        file = finder if may_quote else None
        return InputError(describe_mismatch(path, hunks, number, file, position, of_anchor=of_anchor))

    position = 0
    for number, hunk in enumerate(hunks):
        if hunk.anchor is not None:
            if (anchor := finder.find([hunk.anchor], position)) is None:
                raise mismatch(number, of_anchor=True)
            position = anchor + 1
        if not (wanted := old_lines(lines := hunk.lines)):
            yield from _runs(lines, len(finder.lines) if hunk.anchor is None or hunk.at_end else position)
            continue
        start = finder.find(wanted, position, at_end=hunk.at_end)
        if start is None and not wanted[-1]:
            lines, wanted = _without_last_blank(lines), wanted[:-1]
            start = finder.find(wanted, position, at_end=hunk.at_end)
        if start is None:
            raise mismatch(number, of_anchor=False)
        yield from _runs(lines, start)
        position = start + len(wanted)


def _without_last_blank(lines: list[str]) -> list[str]:
    """A blank line at the end of a hunk may stand for the end of the file, or only set two hunks apart."""
    last_old = max(index for index, line in enumerate(lines) if line[0] != "+")
    shorter = [*lines[:last_old], *(["+"] if lines[last_old] == " " else []), *lines[last_old + 1 :]]
    last_new = max((index for index, line in enumerate(shorter) if line[0] != "-"), default=None)
    if last_new is not None and not shorter[last_new][1:]:
        shorter[last_new : last_new + 1] = ["-"] if shorter[last_new] == " " else []
    return shorter


def _runs(lines: Sequence[str], position: int) -> Iterator[Edit]:
    """One edit for each run of lines between two of context."""
    start = position
    added: list[bytes] = []
    for line in (*lines, " "):
        if line[0] == "+":
            added.append(line[1:].encode(errors="surrogateescape"))
            continue
        if line[0] == " ":
            if added or start < position:
                yield Edit(start, position, added)
            start, added = position + 1, []
        position += 1
