"""A question laid out for a person to judge at a glance. Nothing that a model wrote can act on the terminal."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unicodedata import east_asian_width

from turngate import ApprovalRequest, Decision, describe_decision, printable, request_parts

_LABEL_WIDTH = 12
_BOLD, _RED, _YELLOW, _GREEN, _PLAIN = "\x1b[1m", "\x1b[31m", "\x1b[33m", "\x1b[32m", "\x1b[0m"
_STYLES = {"plain": "", "subject": _BOLD, "blocked": _YELLOW, "granted": _GREEN, "danger": _RED}
_NARROWEST = 10
_ANSWERS = {
    "yes": Decision.ACCEPT,
    "always": Decision.ACCEPT_ALWAYS,
    "unsandboxed": Decision.ACCEPT_UNSANDBOXED,
    "no": Decision.DECLINE,
}


class Choice(NamedTuple):
    key: str
    word: str
    decision: Decision
    meaning: str


def choices_for(request: ApprovalRequest) -> list[Choice]:
    """A one-shot command has no session to remember an answer for. The last choice is the default."""
    return [
        Choice(word[0], word, decision, describe_decision(request, decision))
        for word, decision in _ANSWERS.items()
        if decision in request.available_decisions
    ]


def question_lines(
    request: ApprovalRequest, choices: list[Choice], *, width: int, colour: bool, height: int = 24
) -> list[str]:
    def paint(style: str, text: str) -> str:
        return f"{style}{text}{_PLAIN}" if colour and style else text

    def block(label: str, indent: int, style: str, texts: Sequence[str]) -> list[str]:
        # Wrapped here, so that no text can start at the margin and pass for one of the labels.
        room = max(_NARROWEST, width - indent - 3)
        parts = [part for text in texts for part in _wrapped(printable(text), room)]
        return [f"  {' ' * indent if index else label}{paint(style, part)}" for index, part in enumerate(parts)]

    headline, rows = request_parts(request)
    lines = [paint(_BOLD, f"turngate: {printable(headline)}")]
    if request.changes:
        from turngate.cli.diff import render_changes

        lines += render_changes(request.changes, colour=colour)
    for label, tone, texts in rows:
        lines += block(label.ljust(_LABEL_WIDTH), _LABEL_WIDTH, _STYLES[tone], texts)
    menu = [line for choice in choices for line in block(f"{paint(_BOLD, choice.key)}  ", 3, "", [choice.meaning])]
    # Padding could push the part that matters off the screen, and leave a harmless end in sight.
    if len(lines) + len(menu) + 2 > height:
        lines.append(paint(_RED, f"  This question has {len(lines)} lines: scroll up to see all of it."))
    return [*lines, "", *menu]


def _wrapped(text: str, room: int) -> Iterator[str]:
    """Counts columns and drops no space, unlike `textwrap`. It breaks after a space if the word then fits whole."""
    line, used = "", 0
    for word in re.findall(r"[^ ]+ ?| ", text):
        widths = [2 if east_asian_width(char) in ("W", "F") else 1 for char in word]
        if used + sum(widths) > room >= sum(widths):
            yield line
            line, used = "", 0
        for char, columns in zip(word, widths, strict=True):
            if used + columns > room:
                yield line
                line, used = "", 0
            line, used = line + char, used + columns
    yield line
