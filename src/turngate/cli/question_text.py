"""A question laid out for a person to judge at a glance. Nothing that a model wrote can act on the terminal."""

from typing import NamedTuple

from turngate import ApprovalRequest, Decision, describe_decision
from turngate.gate.question_text import describe_grant as describe_grant
from turngate.gate.question_text import headline, rows
from turngate.text import printable

_LABEL_WIDTH = 11
_BOLD, _RED, _YELLOW, _GREEN, _PLAIN = "\x1b[1m", "\x1b[31m", "\x1b[33m", "\x1b[32m", "\x1b[0m"
_STYLES = {"plain": "", "subject": _BOLD, "blocked": _YELLOW, "granted": _GREEN, "danger": _RED}
_LINES_THAT_FIT_A_SCREEN = 12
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


def question_lines(request: ApprovalRequest, choices: list[Choice], *, width: int, colour: bool) -> list[str]:
    def paint(style: str, text: str) -> str:
        return f"{style}{text}{_PLAIN}" if colour and style else text

    lines = [paint(_BOLD, f"turngate: {printable(headline(request))}")]
    if request.changes:
        from turngate.cli.diff import render_changes

        lines += render_changes(request.changes, colour=colour)
    for label, tone, texts in rows(request):
        style = _STYLES[tone]
        # Wrapped here, so that no text can start at the margin and pass for one of the labels.
        room = max(20, width - _LABEL_WIDTH - 3)
        parts = [
            text[start : start + room] for text in map(printable, texts) for start in range(0, len(text) or 1, room)
        ]
        lines += [f"  {'' if index else label:<{_LABEL_WIDTH}}{paint(style, part)}" for index, part in enumerate(parts)]
        if label in ("Command", "Variables", "Input") and len(parts) > _LINES_THAT_FIT_A_SCREEN:
            what = "the variables have" if label == "Variables" else f"the {label.lower()} has"
            lines.append(f"  {'':<{_LABEL_WIDTH}}{paint(_RED, f'({what} {len(parts)} lines: scroll up for all)')}")
    return [*lines, "", *(f"  {paint(_BOLD, choice.key)}  {choice.meaning}" for choice in choices)]
