"""A question laid out for a person to judge at a glance. Nothing that a model wrote can act on the terminal."""

from typing import NamedTuple

from turngate import ApprovalRequest, Decision, describe_decision, request_parts
from turngate.cli.layout import BOLD, GREEN, RED, YELLOW, Layout

_TEXT_COLUMN = 14
_STYLES = {"plain": "", "subject": BOLD, "blocked": YELLOW, "granted": GREEN, "danger": RED}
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
    layout = Layout(width, colour)
    headline, rows = request_parts(request)
    lines = layout.lines("", 2, BOLD, f"turngate: {headline}")
    if request.changes:
        from turngate.cli.diff import render_changes

        lines += render_changes(request.changes, width=width, colour=colour)
    for label, tone, texts in rows:
        for index, text in enumerate(texts):
            lines += layout.lines(f"  {'' if index else label}".ljust(_TEXT_COLUMN), _TEXT_COLUMN, _STYLES[tone], text)
    menu = [
        line for each in choices for line in layout.lines(f"  {layout.paint(BOLD, each.key)}  ", 5, "", each.meaning)
    ]
    # Padding could push the part that matters off the screen, and leave a harmless end in sight.
    if len(lines) + len(menu) + 2 > height:
        lines += layout.lines("  ", 2, RED, f"This question has {len(lines)} lines: scroll up to see all of it.")
    return [*lines, "", *menu]
