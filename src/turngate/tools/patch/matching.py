"""Finds a hunk's lines in a file, in four passes from exact to loose. Text is whole lines, each with its LF."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from operator import itemgetter

from turngate.tools.files.lines import Lines
from turngate.tools.patch.parser import WHITESPACE

_LOOK_ALIKES = {
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **dict.fromkeys(range(0x2018, 0x201C), "'"),
    **dict.fromkeys(range(0x201C, 0x2020), '"'),
    **dict.fromkeys([0xA0, *range(0x2002, 0x200B), 0x202F, 0x205F, 0x3000], " "),
}
_MISSES_BEFORE_AN_INDEX = 4


def as_text(lines: Iterable[str]) -> bytes:
    return "\n".join([*lines, ""]).encode(errors="surrogateescape")


def _with_plain_endings(text: bytes) -> bytes:
    text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text if text.endswith(b"\n") else text + b"\n"


def _trimming(trim_bytes: Callable[[bytes], bytes], trim: Callable[[str, str], str]) -> Callable[[bytes], bytes]:
    def trimmed(text: bytes) -> bytes:
        if text.isascii():
            return b"\n".join(map(trim_bytes, text.split(b"\n")))
        lines = text.decode(errors="surrogateescape").split("\n")
        return as_text([trim(line, WHITESPACE) for line in lines[:-1]])

    return trimmed


def _without_look_alikes(text: bytes) -> bytes:
    if text.isascii():
        return text
    # A byte that is not UTF-8 reached the model as U+FFFD, so that is what it writes for one.
    decoded = text.decode(errors="replace")
    for code, plain in _LOOK_ALIKES.items():  # Many times as fast as `translate`.
        decoded = decoded.replace(chr(code), plain)
    return decoded.encode()


# From each pass to the next.
_STEPS = (_trimming(bytes.rstrip, str.rstrip), _trimming(bytes.lstrip, str.lstrip), _without_look_alikes)
_LOOSEST = len(_STEPS)


def loosened(text: bytes, steps: int = _LOOSEST) -> bytes:
    for step in _STEPS[:steps]:
        text = step(text)
    return text


class Finder:
    def __init__(self, lines: Lines, sought: Callable[[], bytes]) -> None:
        """`sought` gives every line that will be looked for."""
        self.lines = lines if lines.is_plain else lines.rewritten(_with_plain_endings)
        self._sought = sought
        self._views = [_View(self.lines, sought)]

    @property
    def loosest_lines(self) -> Lines:
        return self._view(_LOOSEST).lines

    def find(self, wanted: list[str], start: int, *, at_end: bool = False) -> int | None:
        """The first match of the strictest pass that has one. `start` never goes back from one call to the next."""
        if not wanted:
            return start
        text = as_text(wanted)
        if at_end:  # With one place to look, what a strict pass matches the loosest does too.
            last = (count := len(self.lines)) - len(wanted)
            return last if last >= start and loosened(self.lines.text(last, count)) == loosened(text) else None
        if (found := self._views[0].find(text, start)) is not None:
            return found
        for steps, step in enumerate(_STEPS, 1):
            if (found := self._view(steps).find(text := step(text), start)) is not None:
                return found
        return None

    def _view(self, steps: int) -> _View:
        if steps >= len(self._views):
            lines = self._view(steps - 1).lines.rewritten(_STEPS[steps - 1])
            self._views.append(_View(lines, lambda: loosened(self._sought(), steps)))
        return self._views[steps]


class _View:
    """The file as one pass sees it.

    A miss reads the rest of the file. So that hunk after hunk can miss, an index then tells where not to look.
    """

    def __init__(self, lines: Lines, sought: Callable[[], bytes]) -> None:
        self.lines = lines
        self._sought = sought
        self._missed: set[bytes] = set()
        self._blocks_with: dict[bytes, list[tuple[int, int]]] | None = None

    def find(self, text: bytes, start: int) -> int | None:
        if text in self._missed:
            return None
        content, offset = self.lines.content, self.lines.offset(start)
        if content.startswith(text, offset):
            return start
        for low, high in self._places(text, offset):
            if (found := content.find(b"\n" + text, max(low, offset), high)) >= 0:
                return self.lines.number_at(found + 1)
        self._missed.add(text)
        if len(self._missed) == _MISSES_BEFORE_AN_INDEX:
            self._blocks_with = self._index()
        return None

    def _places(self, text: bytes, offset: int) -> Iterable[tuple[int, int]]:
        """The stretches in which it can be: those around its rarest line."""
        size = len(self.lines.content)
        if (index := self._blocks_with) is None:
            return [(offset, size)]
        blocks = min((index.get(line, []) for line in text.splitlines(keepends=True)), key=len)
        if len(blocks) * len(text) > size:
            return [(offset, size)]
        ahead = map(blocks.__getitem__, range(bisect_right(blocks, offset, key=itemgetter(1)), len(blocks)))
        return ((start - len(text), end + len(text)) for start, end in ahead)

    def _index(self) -> dict[bytes, list[tuple[int, int]]]:
        sought = set(self._sought().splitlines(keepends=True))
        index: dict[bytes, list[tuple[int, int]]] = {}
        for start, block in self.lines.blocks():
            span = start, start + len(block)
            for line in sought.intersection(block.splitlines(keepends=True)):
                index.setdefault(line, []).append(span)
        return index
