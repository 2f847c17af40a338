"""A file's lines, with no object for each: a list of a million costs far more than the work on them."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from copy import copy
from io import BytesIO
from itertools import accumulate, chain, pairwise

_BLOCK = 1 << 13


class Lines:
    """Lines end in LF, CRLF or CR, and keep their endings. They are counted in blocks, and split only on demand."""

    def __init__(self, content: bytes, start: int = 0) -> None:
        self.content = content
        self.is_plain = b"\r" not in content and content.endswith(b"\n")
        """Whether every line ends in LF alone."""
        # The offset and the line number of each block, and of the end.
        self._starts, self._firsts = [start], [0]
        # The block that was split last: its first line's number, and where each line starts.
        self._split: tuple[int, list[int]] = (0, [])
        cut = b"\n" if b"\n" in content else b"\r"
        while start < len(content):
            # A long line is a block of its own, which never needs splitting.
            end = content.rfind(cut, start, start + _BLOCK) + 1 or content.find(cut, start) + 1 or len(content)
            count = content.count(b"\n", start, end) if self.is_plain else len(content[start:end].splitlines())
            self._starts.append(start := end)
            self._firsts.append(self._firsts[-1] + count)

    def __len__(self) -> int:
        return self._firsts[-1]

    def __iter__(self) -> Iterator[bytes]:
        return chain.from_iterable(block.splitlines(keepends=True) for _, block in self.blocks())

    def __getitem__(self, number: int) -> bytes:
        """Empty past the end."""
        return self.text(number, number + 1)

    def first_ending(self) -> bytes:
        start, end = self._starts[0], self.offset(1)
        tail = self.content[max(start, end - 2) : end]
        return tail[len(tail.rstrip(b"\r\n")) :]

    def text(self, first: int, end: int) -> bytes:
        return self.content[self.offset(first) : self.offset(end)]

    def offset(self, number: int) -> int:
        """Where a line starts."""
        first, starts = self._split
        if 0 <= number - first < len(starts):
            return starts[number - first]
        if number >= self._firsts[-1]:
            return len(self.content)
        block = bisect_right(self._firsts, number) - 1
        first, (start, end) = self._firsts[block], self._starts[block : block + 2]
        if number == first:
            return start
        starts = list(accumulate(map(len, self.content[start:end].splitlines(keepends=True)), initial=start))
        self._split = first, starts
        return starts[number - first]

    def number_at(self, offset: int) -> int:
        """The line that starts there, if they are plain."""
        block = bisect_right(self._starts, offset) - 1
        return self._firsts[block] + self.content.count(b"\n", self._starts[block], offset)

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines, each with its offset."""
        return ((start, self.content[start:end]) for start, end in pairwise(self._starts))

    def rewritten(self, rewrite: Callable[[bytes], bytes]) -> Lines:
        """`rewrite` turns a block into as many plain lines."""
        if all(rewrite(block) == block for _, block in self.blocks()):
            return self
        other, text = copy(self), BytesIO()
        other._starts = list(accumulate((text.write(rewrite(block)) for _, block in self.blocks()), initial=0))
        other.content, other.is_plain, other._split = text.getvalue(), True, (0, [])
        return other
