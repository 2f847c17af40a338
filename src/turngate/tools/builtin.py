"""The tools that every session starts with."""

from turngate.gate.tool import Tool
from turngate.tools.request_permissions import RequestPermissionsTool
from turngate.tools.shell import ShellTool


def built_in_tools() -> dict[str, Tool]:
    return {tool.name: tool for tool in (ShellTool(), RequestPermissionsTool())}
