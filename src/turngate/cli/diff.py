"""A request's changes, drawn for a terminal."""

from collections.abc import Mapping
from typing import Any

from turngate import printable

_BOLD, _PLAIN = "\x1b[1m", "\x1b[0m"
_STYLES = {"+": "\x1b[32m", "-": "\x1b[31m", "@": "\x1b[36m", "\\": "\x1b[33m"}
_MOST_LINES_PER_FILE = 2000
_LINES_THAT_FIT_A_SCREEN = 20


def render_changes(changes: Mapping[str, Mapping[str, Any]], *, colour: bool) -> list[str]:
    """Where the diffs are long the files are listed again below them, so that none can scroll out of sight."""

    def paint(style: str, text: str) -> str:
        return f"{style}{text}{_PLAIN}" if colour and style else text

    lines, titles = [], []
    for path, change in changes.items():
        diff = change["diff"].removesuffix("\n").split("\n") if change["diff"] else []
        titles.append("  " + paint(_BOLD, _title(path, change, diff)))
        lines.append(titles[-1])
        for line in diff[:_MOST_LINES_PER_FILE]:
            text = line[:1] + line[1:].expandtabs(4)
            lines.append("    " + paint(_STYLES.get(line[:1], ""), printable(text)))
        if len(diff) > _MOST_LINES_PER_FILE:
            lines.append("    " + paint(_STYLES["\\"], f"\\ NOT SHOWN: {len(diff) - _MOST_LINES_PER_FILE} more lines"))
    if sum(len(line) // 80 + 1 for line in lines) > _LINES_THAT_FIT_A_SCREEN:
        lines += ["", "  In all (scroll up for the lines):", *titles]
    return lines


def _title(path: str, change: Mapping[str, Any], diff: list[str]) -> str:
    added, removed = (sum(line.startswith(sign) for line in diff) for sign in "+-")
    what = f"move {path} -> {change['move_path']}" if change.get("move_path") else f"{change['type']} {path}"
    return printable(f"{what} (+{added} -{removed})")
