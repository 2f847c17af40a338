"""A request's changes, drawn for a terminal."""

from collections.abc import Mapping
from typing import Any

from turngate.cli.layout import BOLD, CYAN, GREEN, RED, YELLOW, Layout

_STYLES = {"+": GREEN, "-": RED, "@": CYAN, "\\": YELLOW}
_MOST_LINES_PER_FILE = 2000
_LINES_THAT_FIT_A_SCREEN = 20


def render_changes(changes: Mapping[str, Mapping[str, Any]], *, colour: bool, width: int = 80) -> list[str]:
    """Where the diffs are long the files are listed again below them, so that none can scroll out of sight."""
    layout = Layout(width, colour)
    lines, titles = [], []
    for path, change in changes.items():
        diff = change["diff"].removesuffix("\n").split("\n") if change["diff"] else []
        title = layout.lines("  ", 6, BOLD, _title(path, change, diff))
        titles += title
        lines += title
        if len(diff) > _MOST_LINES_PER_FILE:
            diff[_MOST_LINES_PER_FILE:] = [f"\\ NOT SHOWN: {len(diff) - _MOST_LINES_PER_FILE} more lines"]
        for line in diff:
            lines += layout.lines("    ", 6, _STYLES.get(line[:1], ""), line[:1] + line[1:].expandtabs(4))
    if len(lines) > _LINES_THAT_FIT_A_SCREEN:
        lines += ["", "  In all (scroll up for the lines):", *titles]
    return lines


def _title(path: str, change: Mapping[str, Any], diff: list[str]) -> str:
    added, removed = (sum(line.startswith(sign) for line in diff) for sign in "+-")
    what = f"move {path} -> {change['move_path']}" if change.get("move_path") else f"{change['type']} {path}"
    return f"{what} (+{added} -{removed})"
