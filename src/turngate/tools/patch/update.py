"""Applies the hunks of one update to the bytes of one file."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turngate.errors import InputError
from turngate.text import printable
from turngate.tools.files.diffs import Edit
from turngate.tools.patch.matching import Finder
from turngate.tools.patch.parser import Hunk


class Updated(NamedTuple):
    content: bytes
    edits: list[Edit]


def new_file(hunk: Hunk) -> bytes:
    return "".join(f"{line[1:]}\n" for line in hunk.lines).encode(errors="surrogateescape")


def update(content: bytes, hunks: Sequence[Hunk], path: str, *, may_quote: bool = True) -> Updated:
    """Lines that no hunk removes keep their bytes. New lines end as the file's first line does."""
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and b"\0" in content:
        raise InputError(f"Failed to update {printable(path)}: it is UTF-16, which a patch cannot edit")
    mark = BOM_UTF8 if content.startswith(BOM_UTF8) and not _spell_out_a_mark(hunks) else b""
    content = content.removeprefix(mark)
    edits = sorted(_edits(Finder(content), hunks, path, may_quote), key=lambda edit: edit.start)

    lines = content.splitlines(keepends=True)
    ending = (lines[0][len(lines[0].rstrip(b"\r\n")) :] if lines else b"") or b"\n"
    if lines and not lines[-1].endswith((b"\n", b"\r")):
        lines[-1] += ending
    pieces, kept_from = [mark], 0
    for edit in edits:
        pieces += lines[kept_from : edit.start]
        pieces += (line + ending for line in edit.lines)
        kept_from = max(kept_from, edit.end)
    pieces += lines[kept_from:]
    return Updated(b"".join(pieces), edits)


def _spell_out_a_mark(hunks: Sequence[Hunk]) -> bool:
    return any(line[1:2] == "\ufeff" for hunk in hunks for line in (*hunk.lines, f" {hunk.anchor}"))


def _edits(finder: Finder, hunks: Sequence[Hunk], path: str, may_quote: bool) -> Iterator[Edit]:
    def mismatch(number: int, *, of_anchor: bool) -> InputError:
        from turngate.tools.patch.mismatch import describe_mismatch

        lines = finder.lines if may_quote else None
        return InputError(describe_mismatch(path, hunks, number, lines, position, of_anchor=of_anchor))

    position = 0
    for number, hunk in enumerate(hunks):
        if hunk.anchor is not None:
            if (anchor := finder.find([hunk.anchor], position)) is None:
                raise mismatch(number, of_anchor=True)
            position = anchor + 1
        if all(line[0] == "+" for line in hunk.lines):
            yield from _runs(hunk.lines, len(finder.lines) if hunk.anchor is None or hunk.at_end else position)
            continue
        for lines in _readings(hunk.lines):
            wanted = [line[1:] for line in lines if line[0] != "+"]
            if (start := finder.find(wanted, position, at_end=hunk.at_end)) is not None:
                break
        else:
            raise mismatch(number, of_anchor=False)
        yield from _runs(lines, start)
        position = start + len(wanted)


def _readings(lines: list[str]) -> Iterator[list[str]]:
    """A blank line at the end of a hunk may stand for the end of the file, or only set two hunks apart."""
    yield lines
    last_old = max(index for index, line in enumerate(lines) if line[0] != "+")
    if lines[last_old][1:]:
        return
    shorter = [*lines[:last_old], *(["+"] if lines[last_old] == " " else []), *lines[last_old + 1 :]]
    last_new = max((index for index, line in enumerate(shorter) if line[0] != "-"), default=None)
    if last_new is not None and not shorter[last_new][1:]:
        shorter[last_new : last_new + 1] = ["-"] if shorter[last_new] == " " else []
    yield shorter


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
