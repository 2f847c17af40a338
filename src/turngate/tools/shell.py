"""The shell tool: one script or argv, run to its end."""

from collections.abc import Hashable, Mapping
from typing import Any

from turngate.gate.attempt import DEFAULT_TIMEOUT, SandboxAttempt
from turngate.gate.call import Call
from turngate.gate.inputs import (
    check_keys,
    object_schema,
    script_or_argv,
    seconds,
    standard_input,
    with_updates,
)
from turngate.gate.tool import Action, Outcome, Steps, Tool
from turngate.tools.command import COMMAND_PROPERTIES, CommandAction, bash_payload
from turngate.tools.patch.tool import intercept_patch, with_patch_advice

_PROPERTIES = {
    "command": {"type": "string", "description": "The bash script to run."},
    "timeout_ms": {"type": "integer", "description": "Ends the command after this long. Defaults to 10 minutes."},
    "stdin": {"type": "string", "description": "Text for the command's standard input."},
    **COMMAND_PROPERTIES,
}


class ShellTool(Tool):
    name = "shell"
    description = (
        "Run a bash script in a sandbox and return its exit code and output. "
        "If the sandbox blocks something, the result names it and says how to ask for it."
    )
    input_schema = object_schema(_PROPERTIES, "command")

    def __init__(self, **defaults: Any) -> None:
        """`defaults` are fields of `Command`, for a front end that wants another timeout, cap or input."""
        self._defaults = {"timeout": DEFAULT_TIMEOUT, **defaults}

    def prepare(self, input: Mapping[str, Any], call: Call) -> Action:
        check_keys(input, _PROPERTIES)
        command = script_or_argv(input.get("command"))
        return intercept_patch(command, input, call) or ShellAction(command, input, call, self._defaults)

    def hook_payload(self, input: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        return bash_payload(script_or_argv(input.get("command")), input, ("workdir", "env", "stdin"))

    def rewritten(self, input: Mapping[str, Any], updated: Mapping[str, Any]) -> Mapping[str, Any]:
        return with_updates(input, updated, _PROPERTIES)


class ShellAction(CommandAction):
    def __init__(self, command: str | list[str], input: Mapping[str, Any], call: Call, defaults: Mapping[str, Any]):
        super().__init__(command, input, call)
        self._fields = {**defaults, "env": self.env, "keep_background": call.gate.keep_background}
        if (timeout := seconds(input, "timeout_ms")) is not None:
            self._fields["timeout"] = timeout
        if (stdin := input.get("stdin")) is not None:
            self._fields["stdin"] = standard_input(stdin)

    def variant(self) -> Hashable:
        stdin = self._fields.get("stdin")
        if not isinstance(stdin, bytes):
            return None
        from hashlib import sha256

        return sha256(stdin).digest()

    def run(self, attempt: SandboxAttempt) -> Steps[Outcome]:
        outcome = yield from attempt.running(attempt.env_for(self.command, **self._fields))
        return with_patch_advice(self.command, outcome)
