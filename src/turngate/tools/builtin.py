"""The tools that every session starts with."""

from turngate.gate.tool import Tool
from turngate.tools.files.tool import ReadFileTool, WriteFileTool
from turngate.tools.interactive.tools import ExecCommandTool, WriteStdinTool
from turngate.tools.patch.tool import ApplyPatchTool
from turngate.tools.request_permissions import RequestPermissionsTool
from turngate.tools.shell import ShellTool


def built_in_tools() -> dict[str, Tool]:
    commands = (ShellTool(), ExecCommandTool(), WriteStdinTool())
    files = (ApplyPatchTool(), ReadFileTool(), WriteFileTool())
    return {tool.name: tool for tool in (*commands, *files, RequestPermissionsTool())}
