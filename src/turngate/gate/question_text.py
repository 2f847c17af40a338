"""The words of a question, for every front end. What a model wrote stays text, and cannot pass for a label."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from turngate.gate.model_text import describe_denial
from turngate.gate.records import ApprovalRequest
from turngate.policy.access import whole_git_folder
from turngate.policy.approval import Decision
from turngate.policy.permissions import Permissions
from turngate.text import printable

MOST_LINES = 200
MOST_CHARACTERS = 16_000
_MOST_DIFFS = 25


class Row(NamedTuple):
    label: str
    tone: Literal["plain", "subject", "blocked", "granted", "danger"]
    texts: Sequence[str]
    """One for each line, not yet through `printable`."""


def describe_request(request: ApprovalRequest) -> str:
    """The whole question as plain text: what would be done, what was blocked, and what a yes allows."""
    title = printable(headline(request))
    lines = [title[0].upper() + title[1:] + "."]
    for label, _, texts in (*_change_rows(request.changes or {}), *rows(request)):
        # A bar as well as an indent, since some dialogs drop the spaces that a line starts with.
        lines += [f"{'  |' if index else f'{label}:'} {printable(text)}" for index, text in enumerate(texts)]
    return "\n".join(lines)


def describe_decision(request: ApprovalRequest, decision: Decision) -> str:
    """What an answer to this question means, in a few words."""
    saved_for = f"{_starting_with(request.proposed_rule)}," if request.proposed_rule else "any command"
    return {
        Decision.ACCEPT: "yes, for the rest of this turn" if request.kind == "permissions" else "yes, this once",
        Decision.ACCEPT_FOR_SESSION: f"yes, for {_session_scope(request)}, for the rest of this session",
        Decision.ACCEPT_ALWAYS: f"always, for {saved_for} in this workspace",
        Decision.ACCEPT_UNSANDBOXED: "run it again with NO sandbox",
        Decision.DECLINE: "no",
        Decision.CANCEL: "no, and end the call",
        Decision.DEFER: "decide later",
    }[decision]


def _session_scope(request: ApprovalRequest) -> str:
    if request.session_rule:
        return _starting_with(request.session_rule)
    if request.kind in ("network", "permissions"):
        return "any command"
    if request.kind == "patch":
        return "any change to these files"
    return "this command" if request.command else "calls like this"


def _starting_with(prefix: Sequence[str]) -> str:
    return f"`{printable(shlex.join(prefix))}` with any arguments"


def describe_grant(grant: Permissions) -> list[str]:
    return [
        *(f"read {path}" for path in grant.read),
        *(f"write {path}{_remark_on_write(path, grant.write)}" for path in grant.write),
        *(f"connect to {target}" for target in grant.connect),
        *(f"open port {port} to this machine" for port in grant.publish),
        *(["the whole network"] if grant.network else []),
    ]


def headline(request: ApprovalRequest) -> str:
    if _is_tools_own(request):
        return f"the tool {request.tool} has a question"
    if request.kind == "network":
        return "the command wants to reach a host"
    if request.kind == "permissions":
        return "the agent asks for more permissions"
    thing = "patch" if request.kind == "patch" else "command" if request.command else "call"
    return f"the sandbox blocked this {thing}" if request.denials else f"this {thing} needs your approval"


def rows(request: ApprovalRequest) -> Iterator[Row]:
    """Everything but a patch's changes, which a terminal draws in its own way."""
    yield from _action_rows(request)
    if _is_tools_own(request):
        yield Row("Question", "subject", (request.reason or "").split("\n"))
    else:
        yield from _cause_rows(request)
        yield from _effect_rows(request)


def _action_rows(request: ApprovalRequest) -> Iterator[Row]:
    if command := request.command:
        yield Row("Command", "subject", (command if isinstance(command, str) else shlex.join(command)).split("\n"))
        if isinstance(env := request.input.get("env"), Mapping) and env:
            yield Row("Variables", "subject", [_assignment(name, value) for name, value in env.items()])
        if isinstance(stdin := request.input.get("stdin"), bytes):
            stdin = stdin.decode(errors="backslashreplace")
        if isinstance(stdin, str) and stdin:
            yield Row("Input", "subject", _bounded(_lines(stdin)))
    elif request.kind == "command":
        # A tool that names no command is known by its input alone.
        given = _bounded([f"{name} = {value!r}" for name, value in request.input.items()])
        yield Row("Tool", "subject", [request.tool, *given])
    yield Row("Folder", "plain", [request.cwd])


def _cause_rows(request: ApprovalRequest) -> Iterator[Row]:
    if request.denials:
        yield Row("Blocked", "blocked", [describe_denial(denial) for denial in request.denials])
    elif context := request.network_context:
        local = f", which is the local address {context.address}" if context.address else ""
        yield Row("Host", "blocked", [f"{context.host}, port {context.port}{local}"])
    elif request.reason:
        yield Row("Reason", "plain", [request.reason])


def _effect_rows(request: ApprovalRequest) -> Iterator[Row]:
    if request.unsandboxed:
        yield Row("Yes allows", "danger", ["everything: it runs with NO sandbox"])
    elif grant := describe_grant(request.additional_permissions):
        yield Row("Yes allows", "granted", grant)
    elif not request.denials:
        effect = "these changes" if request.kind == "patch" else "running it inside the sandbox"
        yield Row("Yes allows", "granted", [effect])
    if request.denials:
        still = ", still sandboxed" if request.additional_permissions else ""
        yield Row("Then", "plain", [f"it runs again from the start{still}"])
    elif request.kind == "network":
        yield Row("Then", "plain", ["it carries on from where it is waiting"])
    elif request.kind == "permissions":
        yield Row("Then", "plain", ["later commands and patches have this too, still sandboxed"])
    if request.tool == "exec_command" and request.kind == "command" and not request.unsandboxed:
        yield Row("Input", "plain", ["the agent can type into it for as long as it runs, with no further question"])


def _change_rows(changes: Mapping[str, Mapping[str, Any]]) -> Iterator[Row]:
    """Every file is named, and each has its own share of the room, so that a long one cannot hide another."""
    if not changes:
        return
    names, diff = [], []
    for path, change in changes.items():
        moved = f" (moves to {change['move_path']})" if change.get("move_path") else ""
        names.append(f"{change['type']} {path}{moved}")
        if len(names) <= _MOST_DIFFS:
            diff += [f"{path}:", *_bounded(_lines(change["diff"]), shares=min(len(changes), _MOST_DIFFS))]
    if len(changes) > _MOST_DIFFS:
        diff.append(f"(NOT SHOWN: the changes to {len(changes) - _MOST_DIFFS} more files)")
    yield Row("Files", "subject", names)
    yield Row("Diff", "plain", diff)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _bounded(lines: Sequence[str], shares: int = 1) -> list[str]:
    shown, room = [], MOST_CHARACTERS // shares
    for line in lines[: MOST_LINES // shares]:
        if room <= 0:
            break
        shown.append(line[:room])
        room -= len(line)
    hidden = sum(map(len, lines)) - sum(map(len, shown))
    if hidden:
        shown.append(f"(NOT SHOWN: {hidden} more characters; there are {len(lines)} lines in all)")
    return shown


def _assignment(name: object, value: object) -> str:
    return f"unset {name}" if value is None else f"{name}={shlex.quote(str(value))}"


def _is_tools_own(request: ApprovalRequest) -> bool:
    return request.approval_id.startswith(f"{request.call_id}:question")


def _remark_on_write(path: str, granted: Sequence[str]) -> str:
    from turngate.policy.drafts import is_made_up
    from turngate.policy.grants import PLACEHOLDER
    from turngate.sandbox.git import is_git_folder

    if path.endswith(f"/{PLACEHOLDER}"):
        return " (lets its folder be made; no other name in it)"
    if is_made_up(os.path.basename(path)) and not os.path.lexists(path):
        return " (and new files beside it with such random names)"
    if not is_git_folder(path):
        return ""
    is_whole = all(part in granted for part in whole_git_folder(path))
    return " (all of it, history too)" if is_whole else " (history; not its hooks or config)"
