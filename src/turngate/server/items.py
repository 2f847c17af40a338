"""One call's events as the wire's item and hook notifications."""

import codecs
import shlex
from collections.abc import Mapping
from typing import Any, Literal

from msgspec.structs import replace

from turngate import ActionReady, CallCompleted, Event, HookRan, OutputReceived, Result
from turngate.server.outbox import Outbox, now_ms
from turngate.server.patience import Patience
from turngate.server.protocol import items as wire

_Decoder = codecs.getincrementaldecoder("utf-8")
_HOOK_ENTRY_KINDS: dict[str, Literal["feedback", "error"]] = {"blocked": "feedback", "failed": "error"}


class ItemView:
    def __init__(self, outbox: Outbox, thread_id: str, turn_id: str, patience: Patience) -> None:
        self._patience = patience
        self.answer_was_invalid = False
        self._outbox = outbox
        self._place = (thread_id, turn_id)
        self._item: wire.Item | None = None
        self._started = 0
        self._hooks_run = 0
        # A character can be split between two reads.
        self._decoders = {stream: _Decoder("replace") for stream in ("stdout", "stderr")}

    def show(self, event: Event) -> None:
        self._patience.hear(event)
        match event:
            case ActionReady() if event.kind != "permissions":
                self._item, self._started = _item_for(event), now_ms()
                self._outbox.notify("item/started", wire.ItemStarted(*self._place, self._item, self._started))
            case OutputReceived():
                self._show_output(self._decoders[event.stream].decode(event.data))
            case HookRan():
                self._show_hook(event)
            case CallCompleted() if self._item:
                self._complete(self._item, event.result)

    def _show_output(self, text: str) -> None:
        if text and isinstance(self._item, wire.CommandItem):
            delta = wire.OutputDelta(*self._place, self._item.id, text)
            self._outbox.offer_output("item/commandExecution/outputDelta", delta, self._patience.seconds_left)

    def _show_hook(self, event: HookRan) -> None:
        now, duration = now_ms(), round(event.seconds * 1000)
        name = event.event[0].lower() + event.event[1:]
        order, self._hooks_run = self._hooks_run, self._hooks_run + 1
        run = wire.HookRun(f"{event.call_id}:hook{order}", name, event.name, order, (now - duration) // 1000)
        self._outbox.notify("hook/started", wire.HookChanged(*self._place, run))
        entries = (
            [wire.HookEntry(_HOOK_ENTRY_KINDS.get(event.status, "warning"), event.message)] if event.message else []
        )
        run = replace(run, status=event.status, entries=entries, completed_at=now // 1000, duration_ms=duration)
        self._outbox.notify("hook/completed", wire.HookChanged(*self._place, run))

    def _complete(self, item: wire.Item, result: Result) -> None:
        self._show_output("".join(decoder.decode(b"", final=True) for decoder in self._decoders.values()))
        now = now_ms()
        item.status = _status(result)
        if isinstance(item, wire.CommandItem):
            if self.answer_was_invalid and item.status == "declined":
                item.status = "failed"
            item.exit_code, item.aggregated_output = result.exit_code, result.stdout + result.stderr or None
            item.duration_ms = max(0, now - self._started) if result.attempts else None
            item.process_id = None if (session := result.data.get("session_id")) is None else str(session)
        self._outbox.notify("item/completed", wire.ItemCompleted(*self._place, item, now))


def describe_command(command: str | list[str] | None) -> tuple[str, list[wire.UnknownAction]]:
    """One quoted line that includes the shell, and the same without it."""
    if isinstance(command, str):
        return shlex.join(["/bin/bash", "-c", command]), [wire.UnknownAction(command)]
    line = shlex.join(command or ())
    return line, [wire.UnknownAction(line)]


def describe_changes(changes: Mapping[str, Mapping[str, Any]] | None) -> list[wire.Change]:
    return [
        wire.Change(path, wire.ChangeKind(change["type"], change.get("move_path")), _diff(change))
        for path, change in (changes or {}).items()
    ]


def _diff(change: Mapping[str, Any]) -> str:
    """For a file that is added or deleted, Codex's clients expect its text and not a diff."""
    diff: str = change["diff"]
    if change["type"] == "update" or not diff.startswith("@@"):
        return diff
    return "".join(f"{line[1:]}\n" for line in diff.split("\n")[1:-1])


def _item_for(event: ActionReady) -> wire.Item:
    if event.kind == "patch":
        return wire.FileChangeItem(event.call_id, describe_changes(event.changes))
    return wire.CommandItem(event.call_id, *describe_command(event.command), event.cwd)


def _status(result: Result) -> wire.ItemStatus:
    if result.status == "completed":
        return "failed" if result.exit_code else "completed"
    refused = result.approvals and not result.approvals[-1].decision.accepts
    return "declined" if refused else "failed"
