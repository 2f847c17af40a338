"""`exec_command` and `write_stdin` as models and hooks see them. Their actions load when one is first called."""

from collections.abc import Mapping
from typing import Any

from turngate.errors import InputError
from turngate.gate.call import Call
from turngate.gate.inputs import check_keys, object_schema, optional, required, system_text, with_updates
from turngate.gate.tool import Action, Tool
from turngate.tools.command import COMMAND_PROPERTIES, bash_payload
from turngate.tools.patch.tool import intercept_patch

_SHARED = {
    "rows": {"type": "integer", "description": "The terminal's height. Give it together with columns."},
    "columns": {"type": "integer", "description": "The terminal's width."},
    "max_output_tokens": {"type": "integer", "description": "Longer output loses its middle. Defaults to 10000."},
}
_EXEC = {
    "cmd": {"type": "string", "description": "The bash script to run."},
    "tty": {"type": "boolean", "description": "Run it on a terminal, for a program that prompts. Defaults to false."},
    "yield_time_ms": {"type": "integer", "description": "How long to wait for it: 250 to 30000, by default 10000."},
    **_SHARED,
    **COMMAND_PROPERTIES,
}
_WRITE = {
    "session_id": {"type": "integer", "description": "The session ID that exec_command gave."},
    "chars": {"type": "string", "description": "Text to send. End a line with \\n. Leave out to only read output."},
    "yield_time_ms": {
        "type": "integer",
        "description": "How long to wait for output: by default 250 after a write, else 5000. At most 300000.",
    },
    "close_stdin": {"type": "boolean", "description": "End the command's input, after chars."},
    "terminate": {"type": "boolean", "description": "End the command and all that it started."},
    **_SHARED,
}
# Models that learnt these tools elsewhere send them. No shell here is a login shell, whatever `login` says.
_UNLISTED = ("shell", "login")
_USUAL_SHELLS = (None, "", "bash", "/bin/bash", "/usr/bin/bash")


class ExecCommandTool(Tool):
    name = "exec_command"
    description = (
        "Start a bash script in a sandbox and return its output so far. If it is still running, as a server or an "
        "interactive program would be, the result has a session ID for write_stdin."
    )
    input_schema = object_schema(_EXEC, "cmd")

    def prepare(self, input: Mapping[str, Any], call: Call) -> Action:
        from turngate.tools.interactive.start import StartAction

        check_keys(input, (*_EXEC, *_UNLISTED))
        command = _read_command(input)
        return intercept_patch(command, input, call) or StartAction(command, input, call)

    def hook_payload(self, input: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        return bash_payload(_read_command(input), input, ("workdir", "env"))

    def rewritten(self, input: Mapping[str, Any], updated: Mapping[str, Any]) -> Mapping[str, Any]:
        changed = with_updates(input, updated, _EXEC)
        if "command" in updated:  # The hook saw the shell as a part of the command.
            changed["cmd"] = updated["command"]
            changed.pop("shell", None)
        return changed


class WriteStdinTool(Tool):
    name = "write_stdin"
    description = (
        "Send input to a command that exec_command left running, or resize or end it, "
        "and return its output since the last call."
    )
    input_schema = object_schema(_WRITE, "session_id")

    def prepare(self, input: Mapping[str, Any], call: Call) -> Action:
        from turngate.tools.interactive.write import WriteAction

        check_keys(input, _WRITE)
        return WriteAction(input, call)

    def hook_payload(self, input: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        # What is typed at a shell is a command, so a hook that guards commands has to see it.
        if chars := optional(input, "chars", str):
            return "Bash", {"command": chars, "session_id": input.get("session_id")}
        return self.name, input

    def rewritten(self, input: Mapping[str, Any], updated: Mapping[str, Any]) -> Mapping[str, Any]:
        changed = with_updates(input, updated, _WRITE)
        return {**changed, "chars": updated["command"]} if "command" in updated else changed


def _read_command(input: Mapping[str, Any]) -> str | list[str]:
    script = system_text("`cmd`", required(input, "cmd", str))
    if not script.strip():
        raise InputError("`cmd` is empty")
    shell = optional(input, "shell", str)
    return script if shell in _USUAL_SHELLS else [system_text("`shell`", shell), "-c", script]
