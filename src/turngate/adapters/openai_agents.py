"""Tools for the OpenAI Agents SDK. A running tool cannot interrupt there, so the session's approver is asked."""

import json
from collections.abc import Collection
from functools import partial
from typing import Any

from agents import (
    ApplyPatchOperation,
    ApplyPatchResult,
    ApplyPatchTool,
    FunctionTool,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellCommandRequest,
    ShellResult,
    ShellTool,
    Tool,
)

from turngate import AsyncSession
from turngate.adapters._results import error_output, exit_code, succeeded
from turngate.adapters._tools import AnySession, specs


def tools(session: AnySession) -> list[Tool]:
    """The shell and patch tools that OpenAI's models are trained on. They need the Responses API."""
    return [shell_tool(session), apply_patch_tool(session)]


def shell_tool(session: AnySession) -> ShellTool:
    return ShellTool(executor=partial(_run_commands, session.awaited()))


def apply_patch_tool(session: AnySession) -> ApplyPatchTool:
    return ApplyPatchTool(editor=_Editor(session.awaited()))


def function_tools(session: AnySession, names: Collection[str] | None = None) -> list[Tool]:
    """The session's tools as plain functions, for Chat Completions and other providers."""
    awaited = session.awaited()
    return [
        FunctionTool(name, description, schema, partial(_invoke, awaited, name), strict_json_schema=False)
        for name, description, schema in specs(session, names)
    ]


async def _invoke(session: AsyncSession, name: str, _context: Any, arguments: str) -> str:
    try:
        input = json.loads(arguments or "{}")
    except (ValueError, RecursionError) as error:
        return f"Failed: the arguments are not JSON: {error}"
    return (await session.call(name, input)).model_output


async def _run_commands(session: AsyncSession, request: ShellCommandRequest) -> ShellResult:
    action = request.data.action
    outputs = []
    stopped = False
    for command in action.commands:
        if stopped:
            # It may rely on the one before: a removal after a backup that was refused.
            why = "Not run, because an earlier command was stopped."
            outputs.append(ShellCommandOutput("", why, ShellCallOutcome("exit", 126), command))
            continue
        result = await session.shell(command, timeout_ms=action.timeout_ms or None)
        timed_out = result.status == "timed_out"
        outcome = ShellCallOutcome("timeout") if timed_out else ShellCallOutcome("exit", exit_code(result))
        outputs.append(ShellCommandOutput(result.stdout, error_output(result), outcome, command))
        stopped = result.status != "completed"
    return ShellResult(outputs, action.max_output_length)


class _Editor:
    def __init__(self, session: AsyncSession) -> None:
        self._session = session

    async def create_file(self, operation: ApplyPatchOperation) -> ApplyPatchResult:
        return await self._apply([f"*** Add File: {operation.path}"], operation.diff)

    async def update_file(self, operation: ApplyPatchOperation) -> ApplyPatchResult:
        move = [f"*** Move to: {operation.move_to}"] if operation.move_to else []
        return await self._apply([f"*** Update File: {operation.path}", *move], operation.diff)

    async def delete_file(self, operation: ApplyPatchOperation) -> ApplyPatchResult:
        return await self._apply([f"*** Delete File: {operation.path}"], None)

    async def _apply(self, headers: list[str], diff: str | None) -> ApplyPatchResult:
        hunks = diff.removesuffix("\n").split("\n") if diff else []
        # The host may have approved the operation by its path, so it must not carry a second file.
        if any("\n" in header or "\r" in header for header in headers):
            return ApplyPatchResult("failed", "Failed: a path cannot hold a line break")
        if any(line.startswith("*** ") and line.rstrip() != "*** End of File" for line in hunks):
            return ApplyPatchResult("failed", "Failed: `diff` takes the hunks of one file, with no `***` headers")
        result = await self._session.apply_patch("\n".join(["*** Begin Patch", *headers, *hunks, "*** End Patch"]))
        return ApplyPatchResult("completed" if succeeded(result) else "failed", result.model_output)
