"""`apply_patch` as a session lists it. What does the work is imported on the first call."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from turngate.errors import InputError
from turngate.gate.call import Call
from turngate.gate.inputs import check_keys, object_schema, optional, required, system_text, working_folder
from turngate.gate.tool import Action, Outcome
from turngate.tools.files.tool import UsesWorker

_FORMAT = """Add, change, move and delete files. Either the whole patch applies or nothing changes.

*** Begin Patch
*** Add File: path/new.txt
+every line of the new file
*** Update File: path/app.py
*** Move to: path/only_if_renamed.py
@@ def a_line_above_the_change():
 unchanged line
-old line
+new line
*** Delete File: path/old.txt
*** End Patch

Start each hunk with @@, with no line numbers, and give about three unchanged lines around the change. \
Put hunks in the file's order. Add File and Move to fail if the target exists."""
_NOT_FOUND = r"apply_?patch: (?:command )?not found"
_SEND_IT_ALONE = (
    "The patch was not applied. Use the apply_patch tool, or a command that holds only apply_patch <<'EOF' "
    "and the patch, with at most `cd DIR &&` before it."
)
_PROPERTIES = {
    "patch": {"type": "string", "description": "The whole patch, from *** Begin Patch to *** End Patch."},
    "workdir": {"type": "string", "description": "What paths are relative to. Defaults to the working folder."},
}


class ApplyPatchTool(UsesWorker):
    name = "apply_patch"
    description = _FORMAT
    input_schema = object_schema(_PROPERTIES, "patch")

    def prepare(self, input: Mapping[str, Any], call: Call) -> Action:
        from turngate.tools.patch.action import PatchAction

        check_keys(input, (*_PROPERTIES, "input"))
        return PatchAction(patch_text(input), working_folder(input.get("workdir"), call.turn.cwd), call)

    def hook_payload(self, input: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        workdir = {"workdir": system_text("`workdir`", input["workdir"])} if input.get("workdir") else {}
        return self.name, {"command": patch_text(input), **workdir}

    def rewritten(self, input: Mapping[str, Any], updated: Mapping[str, Any]) -> Mapping[str, Any]:
        workdir = {"workdir": updated["workdir"]} if updated.get("workdir") else {}
        return {"patch": updated.get("patch", updated.get("command")), **workdir}


def intercept_patch(command: str | Sequence[str], input: Mapping[str, Any], call: Call) -> Action | None:
    """The action for a command that does nothing but call `apply_patch`. None for any other command.

    `input` is that of the tool which was asked to run it, for its `workdir` and `stdin`.
    """
    if not _may_be_a_patch(command):
        return None
    from turngate.tools.patch.from_shell import patch_action

    return patch_action(command, input, call)


def with_patch_advice(command: str | Sequence[str], outcome: Outcome) -> Outcome:
    """There is no such program, so a longer script goes on without its patch, and may even exit 0."""
    if _may_be_a_patch(command) and any(re.search(_NOT_FOUND, text) for text in (outcome.stderr, outcome.stdout)):
        return outcome._replace(notes=(*outcome.notes, _SEND_IT_ALONE))
    return outcome


def _may_be_a_patch(command: str | Sequence[str]) -> bool:
    text = command if isinstance(command, str) else " ".join(command[:3])
    return "apply_patch" in text or "*** Begin Patch" in text


def patch_text(input: Mapping[str, Any]) -> str:
    if (text := optional(input, "input", str)) is None:
        return required(input, "patch", str)
    if input.get("patch") not in (None, text):
        raise InputError("give the patch as `patch` or as `input`, not both")
    return text
