"""Finds a hunk's lines in a file, in four passes from exact to loose."""

from collections.abc import Callable, Sequence

from turngate.tools.patch.parser import WHITESPACE

_LOOK_ALIKES = {
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **dict.fromkeys(range(0x2018, 0x201C), "'"),
    **dict.fromkeys(range(0x201C, 0x2020), '"'),
    **dict.fromkeys([0xA0, *range(0x2002, 0x200B), 0x202F, 0x205F, 0x3000], " "),
}


def loosest(line: str) -> str:
    line = line.strip(WHITESPACE)
    if line.isascii():
        return line
    # A byte that is not UTF-8 reached the model as U+FFFD, so that is what it writes for one.
    return line.encode(errors="surrogateescape").decode(errors="replace").translate(_LOOK_ALIKES)


_PASSES: tuple[Callable[[Sequence[str]], Sequence[str]], ...] = (
    lambda lines: lines,
    lambda lines: [line.rstrip(WHITESPACE) for line in lines],
    lambda lines: [line.strip(WHITESPACE) for line in lines],
    lambda lines: [loosest(line) for line in lines],
)


class Finder:
    def __init__(self, content: bytes) -> None:
        text = content.decode(errors="surrogateescape")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.lines = text.removesuffix("\n").split("\n") if text else []
        self._views: list[_View] = []

    def find(self, wanted: Sequence[str], start: int, *, at_end: bool = False) -> int | None:
        """The first match of the strictest pass that has one. `start` never goes back from one call to the next."""
        last = len(self.lines) - len(wanted)
        if not wanted or last < start:
            return None if wanted else start
        for number, simplified in enumerate(_PASSES):
            if at_end:
                found = last if simplified(self.lines[last:]) == simplified(wanted) else None
            else:
                if number == len(self._views):
                    self._views.append(_View(simplified(self.lines)))
                found = self._views[number].find(simplified(wanted), start)
            if found is not None:
                return found
        return None


class _View:
    """The file as one pass sees it, joined into one text so that a search is linear whatever the lines are."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._text = "\n".join(["", *lines, ""])
        self._line = self._offset = 0
        self._misses = 0
        self._last_seen_at: dict[str, int] | None = None

    def find(self, wanted: Sequence[str], start: int) -> int | None:
        if self._last_seen_at and any(self._last_seen_at.get(line, -1) < start for line in wanted):
            return None
        self._offset += sum(map(len, self._lines[self._line : start])) + start - self._line
        self._line = start
        offset = self._text.find("\n".join(["", *wanted, ""]), self._offset)
        if offset >= 0:
            return start + self._text.count("\n", self._offset, offset)
        # A miss reads the rest of the file. Where hunk after hunk needs a looser pass, an index is cheaper.
        self._misses += 1
        if self._misses == 8:
            self._last_seen_at = dict(zip(self._lines, range(len(self._lines)), strict=True))
        return None
