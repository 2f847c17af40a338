"""A patch that a model sent as a shell command is handled as the patch that it is."""

import os
import re
import shlex
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from turngate.errors import InputError
from turngate.gate.call import Call
from turngate.gate.inputs import working_folder
from turngate.gate.tool import Action
from turngate.policy.decisions import Forbidden, NeedsApproval, Requirement
from turngate.rules.judge import judge
from turngate.tools.patch.action import PatchAction
from turngate.tools.patch.tool import ApplyPatchTool, patch_text

_LITERAL_WORD = r"""(?>'[^']*+'|"[^"$`\\]*+"|\\.|[^\s'"$`\\;&|<>()*?\[{#])++"""
_CALL = re.compile(rf"\s*+(?:cd[ \t]++(?P<folder>(?!-){_LITERAL_WORD})[ \t]*+&&\s*+)?apply_patch(?=[ \t<])[ \t]*+")
_HEREDOC = re.compile(
    r"""<<(?P<tabs>-?)[ \t]*+(?:(?P<quote>['"])|\\)?(?P<end>[\w.-]++)(?(quote)(?P=quote))[ \t]*+\r?\n"""
)
_ARGUMENT = re.compile(r"""(?>'[^']*+'|\\'|"'")++\s*+""")
_SHELLS = ("bash", "sh", "zsh", "dash")


class Sent(NamedTuple):
    patch: str
    folder: str = "."


def patch_in(command: str | Sequence[str], stdin: object = None) -> Sent | None:
    if isinstance(command, str):
        if command.lstrip().startswith("*** Begin Patch"):  # The shell would run the patch's lines.
            raise InputError("this is a patch, not a script; send it with the apply_patch tool")
        return Sent(stdin) if command.strip() == "apply_patch" and isinstance(stdin, str) else _in_script(command)
    if command[0] == "apply_patch":
        text = command[1] if len(command) == 2 else stdin if len(command) == 1 else None
        return Sent(text) if isinstance(text, str) else None
    if len(command) == 3 and os.path.basename(command[0]) in _SHELLS and command[1] in ("-c", "-lc"):
        return patch_in(command[2], stdin)
    return None


def _in_script(script: str) -> Sent | None:
    """The body of a here-document is taken as it stands, quoted or not: a `$` in a patch is part of the code."""
    if not (call := _CALL.match(script)):
        return None
    folder = shlex.split(call["folder"])[0] if call["folder"] else "."
    if _ARGUMENT.fullmatch(script, call.end()):
        parts = re.findall(r"""'([^']*)'|\\(')|"(')\"""", script[call.end() :])
        return Sent("".join(map("".join, parts)), folder)
    if not (heredoc := _HEREDOC.match(script, call.end())):
        return None
    body = script[heredoc.end() :]
    body = re.sub(r"(?m)^\t+", "", body) if heredoc["tabs"] else body
    if not (end := re.search(rf"(?m)^{re.escape(heredoc['end'])}\r?$", body)):
        return Sent(body, folder)
    return None if body[end.end() :].strip() else Sent(body[: end.start()], folder)


def patch_action(command: str | Sequence[str], shell_input: Mapping[str, Any], call: Call) -> Action | None:
    """The hooks for commands have seen the call. Now the rules and the hooks for patches do."""
    if (sent := patch_in(command, shell_input.get("stdin"))) is None:
        return None
    workdir = working_folder(sent.folder, working_folder(shell_input.get("workdir"), call.turn.cwd))
    input: Mapping[str, Any] = {"patch": sent.patch, **({"workdir": workdir} if workdir != call.turn.cwd else {})}
    ruled = judge(["apply_patch"], call.gate.rules, env={}, want_read_only=False, is_trusted_program=lambda _: True)
    if ruled.decision == "forbidden":
        return _Refused(Forbidden(ruled.reason or "a rule forbids this command", ruled.source))
    question = NeedsApproval(ruled.reason, ruled.source, "rules") if ruled.decision == "prompt" else None
    if call.hook_call:
        tool = ApplyPatchTool()
        call.hook_call = call.hook_call._replace(tool_name=tool.name, tool_input=tool.hook_payload(input)[1])
        verdict = call.gate.hooks_for(call).pre_tool_use(call.hook_call)
        call.result.notes += verdict.context
        if verdict.block:
            return _Refused(Forbidden(verdict.block))
        if verdict.updated_input is not None:
            input = tool.rewritten(input, verdict.updated_input)
            call.hook_call = call.hook_call._replace(tool_input=tool.hook_payload(input)[1])
        question = NeedsApproval(verdict.ask, category="rules") if verdict.ask else question
    text, cwd = patch_text(input), working_folder(input.get("workdir"), call.turn.cwd)
    return _Questioned(text, cwd, call, question) if question else PatchAction(text, cwd, call)


class _Refused(Action):
    def __init__(self, refusal: Forbidden) -> None:
        self._refusal = refusal

    def requirement(self) -> Requirement:
        return self._refusal


class _Questioned(PatchAction):
    ask_every_time = True

    def __init__(self, text: str, cwd: str, call: Call, question: NeedsApproval) -> None:
        super().__init__(text, cwd, call)
        self._question = question

    def requirement(self) -> Requirement:
        own = super().requirement()
        return own if isinstance(own, Forbidden) else self._question

    def approval_keys(self) -> Sequence[Hashable]:
        """This very call is to be looked at, so no remembered answer will do."""
        return [object()]
