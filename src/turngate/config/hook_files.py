"""Reads hooks from `hooks.json` and from `[hooks]` tables, as Codex and Claude Code write them."""

import re
import unicodedata
from collections.abc import Iterator

from turngate.config.document import Node, parse_json
from turngate.config.layers import Source
from turngate.config.settings import HOOK_EVENTS, HOOK_TIMEOUT, HookCommand
from turngate.errors import choose_from

# These belong to an agent's loop, which turngate does not have.
_OTHER_EVENTS = """
    SessionStart SessionEnd Setup UserPromptSubmit UserPromptExpansion PreCompact PostCompact PreModelRequest
    PostModelRequest SubagentStart SubagentStop Stop StopFailure Interrupt Notification PostToolUseFailure PostToolBatch
    PermissionDenied TeammateIdle TaskCreated TaskCompleted ConfigChange CwdChanged FileChanged InstructionsLoaded
    WorktreeCreate WorktreeRemove Elicitation ElicitationResult
""".split()  # noqa: SIM905
_NOT_EVENTS = ("state", "managed_dir", "windows_managed_dir")
_NO_EFFECT = ("statusMessage", "async", "onFailure", "additionalContextLimit", "commandWindows", "command_windows")


def hooks_table(source: Source | None) -> Node:
    """The `hooks` of a JSON file. It may be a whole Claude Code settings file, whose other keys are not read."""
    root = parse_json(source)
    if source and "hooks" not in root.table() and root.without("description").without("$schema").value:
        raise root.error('has no "hooks" key; write {"hooks": {"PreToolUse": [...]}}')
    for event in HOOK_EVENTS:
        if stray := root.get(event):
            raise stray.error('belongs inside "hooks"')
    return root.get("hooks")


def read_hooks(table: Node, notices: list[str]) -> Iterator[tuple[str, HookCommand]]:
    """Each hook in order, with the key that Codex's `[hooks.state]` knows it by."""
    for event, groups in table.table().items():
        if event in _OTHER_EVENTS:
            notices.append(groups.says("is not run, as turngate has no such event"))
        elif event in HOOK_EVENTS:
            snake_case = re.sub("(?<=.)(?=[A-Z])", "_", event).lower()
            for group_index, group in enumerate(groups.items()):
                for index, hook in enumerate(_read_group(event, group)):
                    yield f"{hook.source}:{snake_case}:{group_index}:{index}", hook
        elif event not in _NOT_EVENTS:
            raise groups.error(choose_from("hook event", event, HOOK_EVENTS))


def _read_group(event: str, group: Node) -> Iterator[HookCommand]:
    if group.get("command") or not group.get("hooks"):
        raise group.error('must be written {"matcher": ..., "hooks": [{"type": "command", "command": ...}]}')
    group.table(("matcher", "hooks", "description"))
    matcher = _read_matcher(group.get("matcher"))
    for handler in group.get("hooks").items():
        if (kind := handler.get("type")) and kind.text() != "command":
            raise kind.error(f"hooks of type {kind.value!r} are not supported; use 'command'")
        handler.table(("type", "command", "timeout", "description", *_NO_EFFECT))
        command = handler.get("command")
        if not command.text().strip():
            raise command.error("must not be empty")
        timeout = handler.get("timeout").seconds(HOOK_TIMEOUT)
        yield HookCommand(event, matcher, command.text(), timeout, handler.file.path)


def _read_matcher(node: Node) -> str:
    matcher = (node.optional_text() or "").strip()
    plain = unicodedata.normalize("NFKC", matcher).rstrip(".;")
    if plain != matcher and plain.lower() in ("bash", "shell", "apply_patch", "edit", "write", "read"):
        raise node.error(f"{matcher!r} would match no tool; did you mean {plain!r}?")
    if re.fullmatch(r"[\w|, ]+", matcher, re.ASCII):
        # As a regular expression, `Bash | Edit` would match no tool, and the guard would never run.
        return "|".join(re.findall(r"\w+", matcher))
    if re.fullmatch(r"(Bash|Edit|Write|Read)\([^?].*\)", matcher):
        raise node.error("matches the tool's name only; test its input in the hook")
    try:
        re.compile("" if matcher == "*" else matcher)
    except (re.error, RecursionError, OverflowError) as error:
        raise node.error(f"is not a regular expression: {error}") from None
    return matcher
