"""Which calls a hook is for, so that a guard written for Claude Code or for turngate's own names runs too."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from turngate.gate.hooks.types import HookCall

Selector = Callable[[str], object]

_ALIASES = {
    "Bash": ("shell",),
    "apply_patch": ("Edit", "Write"),
    "write_file": ("Edit", "Write", "apply_patch"),
    "read_file": ("Read",),
}
# Looser than the patch parser, so that it may find a file too many but never one too few.
_FILE_IN_A_PATCH = re.compile(r"\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)")
_APPLIED = "Success. Updated the following files:\n"
_FILE_WRITTEN = re.compile(r"^[AM] (.*)", re.MULTILINE)


def selector(matcher: str) -> Selector:
    """Whole names in any case, joined by `|`, or else an unanchored regular expression."""
    if re.fullmatch(r"[\w|]+", matcher, re.ASCII):
        return re.compile(matcher, re.IGNORECASE).fullmatch
    return re.compile("" if matcher == "*" else matcher).search


def selects(select: Selector, tool_name: str) -> bool:
    return any(map(select, (tool_name, *_ALIASES.get(tool_name, ()))))


def inputs_for(select: Selector, call: HookCall, output: str | None = None) -> list[Mapping[str, Any]]:
    """A hook for `Edit` or `Write` looks at one `file_path`, so it is shown a patch once for each file.

    Once there is `output`, those are the files that were written: a formatter must not get one that was refused.
    """
    tool_input, patch = call.tool_input, call.tool_input.get("command")
    if call.tool_name != "apply_patch" or select(call.tool_name) or not isinstance(patch, str):
        return [tool_input]
    folder = os.path.join(call.cwd, str(tool_input.get("workdir") or ""))
    lines = patch.split("\n" if "\n" in patch.strip() else "\r")
    named = [found[1] for line in lines if (found := _FILE_IN_A_PATCH.match(line))]
    if output is not None:
        written = set(_FILE_WRITTEN.findall(output) if output.startswith(_APPLIED) else ())
        named = [path for path in named if path in written]
    paths = dict.fromkeys(os.path.normpath(os.path.join(folder, path)) for path in named)
    return [{**tool_input, "file_path": path} for path in paths] or [tool_input]
