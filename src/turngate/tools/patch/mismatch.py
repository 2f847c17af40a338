"""Tells a model why a hunk does not match, and shows the lines that it probably meant."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from heapq import nlargest
from itertools import islice

from turngate.text import printable
from turngate.tools.files.lines import Lines
from turngate.tools.patch.matching import Finder, as_text, loosened
from turngate.tools.patch.parser import Hunk, old_lines, quoted

_MOST_LINES_SHOWN = 30
_LONGEST_LINE_SHOWN = 300
_MOST_PLACES_PER_LINE = 50
_MOST_LINES_SKIPPED = 5
_MOST_LINES_SEARCHED_BY_WORD = 100_000
_LINE_NUMBERS = re.compile(r"-\d+(,\d+)? \+\d+|(\.\.\. )?@@$")
_WORD = re.compile(r"\w+")


def describe_mismatch(
    path: str, hunks: Sequence[Hunk], number: int, file: Finder | None, position: int, *, of_anchor: bool
) -> str:
    """`file` is None for a file that must not be quoted. `position` is where the search began."""
    hunk = hunks[number]
    if of_anchor:
        wanted = [hunk.anchor or ""]
        report = [f"Failed to find context {quoted(wanted[0])} in {printable(path)}"]
    else:
        wanted = old_lines(hunk.lines)
        report = [f"Failed to find expected lines in {printable(path)}:", *map(_shown, wanted[:_MOST_LINES_SHOWN])]
        report += [f"(and {len(wanted) - _MOST_LINES_SHOWN} more)"] if len(wanted) > _MOST_LINES_SHOWN else []
    report.append(f"\nThat is hunk {number + 1} of {len(hunks)} for this file. Nothing was changed.")
    if of_anchor and _LINE_NUMBERS.match(wanted[0]):
        report.append(
            "'@@' takes no line numbers and no second '@@': write it alone, or with a line from above the change."
        )
    elif [line[:4] for line in hunk.lines] == ["--- ", "+++ "]:
        report.append("Leave out the '---' and '+++' lines: '*** Update File' already names the file.")
    elif file is not None:
        report += _advice(file, wanted, hunk, position, of_anchor)
    return "\n".join(report)


def _advice(file: Finder, wanted: list[str], hunk: Hunk, position: int, of_anchor: bool) -> list[str]:
    if not (lines := file.lines):
        return ["The file is empty."]
    have, want = file.loosest_lines, [loosened(as_text([line])) for line in wanted]
    if (start := _likeliest_start(have, want, position)) is None:
        return ["No line of the file is like these. Read it again."]
    differing = _agreeing(have, want, start)
    if differing == len(want) and start < position:
        cause = (
            f"The text is at line {start + 1}, but the search began after line {position}. "
            "Put hunks in the file's order, with no overlap, and do not repeat the '@@' line below it."
        )
    elif differing == len(want):
        cause = f"The text is at line {start + 1}, which is not the end: leave out '*** End of File'."
    elif not of_anchor and _is_applied(have, hunk):
        cause = "The file already has the new lines, so this hunk may have been applied before."
    elif start + differing >= len(lines):
        cause = f"The file ends at line {len(lines)}, before {quoted(wanted[differing])}."
    else:
        at = start + differing
        cause = f"Line {at + 1} is {quoted(_decoded(lines[at]))}, where the patch has {quoted(wanted[differing])}."
    first = max(0, start - 2, start + differing - _MOST_LINES_SHOWN // 2)
    last = min(len(lines), start + len(want) + 2, first + _MOST_LINES_SHOWN)
    nearest = (f"{at + 1:>6}| {_shown(_decoded(lines[at]))}" for at in range(first, last))
    return [cause, "The nearest lines:", *nearest]


def _likeliest_start(have: Lines, want: list[bytes], position: int) -> int | None:
    """Each line that the file has votes for where the hunk would then start, a rare line with more weight."""
    places = _places(have, want, position)
    if not any(places.values()):
        longest = max(want, key=len)
        places[longest] = _most_alike(have, _decoded(longest))
    votes: Counter[int] = Counter()
    for offset, line in enumerate(want):
        for at in places.get(line, ()):
            votes[max(0, at - offset)] += 1000 // len(places[line])
    if not votes:
        return None
    # A line that the hunk skips or makes up splits the vote. Only the start of its first part shows which line that is.
    best = votes.most_common(1)[0][0]
    near = (start for start, _ in votes.most_common() if abs(start - best) <= _MOST_LINES_SKIPPED)
    return max(near, key=lambda start: _agreeing(have, want, start))


def _agreeing(have: Lines, want: list[bytes], start: int) -> int:
    """How many lines agree before the first that differs."""
    return next((at for at, line in enumerate(want) if have[start + at] != line), len(want))


def _places(have: Lines, want: list[bytes], position: int) -> dict[bytes, list[int]]:
    """The first few of each line that is not blank: from `position` on, and then from the top."""
    ahead: dict[bytes, list[int]] = {line: [] for line in want if line != b"\n"}
    behind: dict[bytes, list[int]] = {line: [] for line in ahead}
    for at, line in enumerate(have):
        if line in ahead and len(found := (behind if at < position else ahead)[line]) < _MOST_PLACES_PER_LINE:
            found.append(at)
    return {line: (found + behind[line])[:_MOST_PLACES_PER_LINE] for line, found in ahead.items()}


def _most_alike(have: Lines, line: str) -> list[int]:
    """Shared words pick a few candidates, since comparing letter by letter is slow."""
    line = line[:_LONGEST_LINE_SHOWN]
    words = set(_WORD.findall(line))
    searched = enumerate(map(_decoded, islice(have, _MOST_LINES_SEARCHED_BY_WORD)))
    likely = nlargest(200, searched, key=lambda numbered: len(words.intersection(_WORD.findall(numbered[1]))))
    candidates = {text[:_LONGEST_LINE_SHOWN]: at for at, text in reversed(likely) if text}
    close = get_close_matches(line, list(candidates), n=1, cutoff=0.5)
    return [candidates[text] for text in close or [text for text in candidates if line and line in text][-1:]]


def _is_applied(have: Lines, hunk: Hunk) -> bool:
    result = loosened(as_text(line[1:] for line in hunk.lines if line[0] != "-"))
    adds = any(line[0] == "+" and line[1:].strip() for line in hunk.lines)
    return adds and (have.content.startswith(result, have.offset(0)) or b"\n" + result in have.content)


def _decoded(line: bytes) -> str:
    """Somewhat more of it than is ever shown."""
    return line[: 5 * _LONGEST_LINE_SHOWN].removesuffix(b"\n").decode(errors="surrogateescape")


def _shown(line: str) -> str:
    text = "\t".join(map(printable, line[:_LONGEST_LINE_SHOWN].split("\t")))
    return text + ("..." if len(line) > _LONGEST_LINE_SHOWN else "")
