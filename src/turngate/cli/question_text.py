"""The words of a question, for a person to judge at a glance. Nothing that a model wrote can act on the terminal."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from turngate import ApprovalRequest, Decision, Permissions
from turngate.text import printable

_LABEL_WIDTH = 11
_BOLD, _RED, _YELLOW, _GREEN, _PLAIN = "\x1b[1m", "\x1b[31m", "\x1b[33m", "\x1b[32m", "\x1b[0m"
_LINES_THAT_FIT_A_SCREEN = 12


class Choice(NamedTuple):
    key: str
    word: str
    decision: Decision
    meaning: str


def choices_for(request: ApprovalRequest) -> list[Choice]:
    """A one-shot command has no session to remember an answer for. The last choice is the default."""
    scope = f"`{printable(shlex.join(request.proposed_rule))}`" if request.proposed_rule else "any command"
    choices = [
        Choice("y", "yes", Decision.ACCEPT, "yes, this once"),
        Choice("a", "always", Decision.ACCEPT_ALWAYS, f"always, for {scope} in this workspace"),
        Choice("u", "unsandboxed", Decision.ACCEPT_UNSANDBOXED, "run it again with NO sandbox"),
        Choice("n", "no", Decision.DECLINE, "no"),
    ]
    return [choice for choice in choices if choice.decision in request.available_decisions]


def question_lines(request: ApprovalRequest, choices: list[Choice], *, width: int, colour: bool) -> list[str]:
    def paint(style: str, text: str) -> str:
        return f"{style}{text}{_PLAIN}" if colour and style else text

    lines = [paint(_BOLD, f"turngate: {_headline(request)}")]
    if request.changes:
        from turngate.cli.diff import render_changes

        lines += render_changes(request.changes, colour=colour)
    for label, style, texts in _rows(request):
        # Wrapped here, so that no text can start at the margin and pass for one of the labels.
        room = max(20, width - _LABEL_WIDTH - 3)
        parts = [
            text[start : start + room] for text in map(printable, texts) for start in range(0, len(text) or 1, room)
        ]
        lines += [f"  {'' if index else label:<{_LABEL_WIDTH}}{paint(style, part)}" for index, part in enumerate(parts)]
        if label == "Command" and len(parts) > _LINES_THAT_FIT_A_SCREEN:
            lines.append(
                f"  {'':<{_LABEL_WIDTH}}{paint(_RED, f'(the command has {len(parts)} lines: scroll up for all)')}"
            )
    return [*lines, "", *(f"  {paint(_BOLD, choice.key)}  {choice.meaning}" for choice in choices)]


def describe_grant(grant: Permissions) -> list[str]:
    git = " (history; not its hooks or config)"
    return [
        *(f"read {path}" for path in grant.read),
        *(f"write {path}{git if _is_git_grant(path) else ''}" for path in grant.write),
        *(f"connect to {target}" for target in grant.connect),
        *(f"open port {port} to this machine" for port in grant.publish),
        *(["the whole network"] if grant.network else []),
    ]


def _is_git_grant(path: str) -> bool:
    from turngate.sandbox.git import is_git_folder

    return is_git_folder(path)


def _headline(request: ApprovalRequest) -> str:
    if request.kind == "network":
        return "the command wants to reach a host"
    thing = "patch" if request.kind == "patch" else "command"
    return f"the sandbox blocked this {thing}" if request.denials else f"this {thing} needs your approval"


def _rows(request: ApprovalRequest) -> Iterator[tuple[str, str, list[str]]]:
    from turngate.gate.model_text import describe_denial

    if command := request.command:
        yield "Command", _BOLD, (command if isinstance(command, str) else shlex.join(command)).split("\n")
    yield "Folder", "", [request.cwd]
    if request.denials:
        yield "Blocked", _YELLOW, [describe_denial(denial) for denial in request.denials]
    elif context := request.network_context:
        local = f", which is the local address {context.address}" if context.address else ""
        yield "Host", _YELLOW, [f"{context.host}, port {context.port}{local}"]
    elif request.reason:
        yield "Reason", "", [request.reason]
    if request.unsandboxed:
        yield "Yes allows", _RED, ["everything: it runs with NO sandbox"]
    elif grant := describe_grant(request.additional_permissions):
        yield "Yes allows", _GREEN, grant
    elif not request.denials:
        yield "Yes allows", _GREEN, ["running it inside the sandbox"]
    if request.denials:
        yield (
            "Then",
            "",
            ["it runs again from the start" + (", still sandboxed" if request.additional_permissions else "")],
        )
    elif request.kind == "network":
        yield "Then", "", ["it carries on from where it is waiting"]
