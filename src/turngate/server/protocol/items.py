"""What a client is told of a call while it runs."""

from typing import Literal

from msgspec import Struct

from turngate.server.protocol.common import Message
from turngate.server.protocol.threads import OnThread

ItemStatus = Literal["inProgress", "completed", "failed", "declined"]


class OnTurn(OnThread):
    turn_id: str


class UnknownAction(Message, tag="unknown"):
    command: str


class CommandItem(Message, tag="commandExecution"):
    id: str
    command: str
    command_actions: list[UnknownAction]
    cwd: str
    status: ItemStatus = "inProgress"
    source: str = "agent"
    process_id: str | None = None
    aggregated_output: str | None = None
    exit_code: int | None = None
    duration_ms: int | None = None


class ChangeKind(Struct, omit_defaults=True):
    type: Literal["add", "delete", "update"]
    move_path: str | None = None


class Change(Message):
    path: str
    kind: ChangeKind
    diff: str


class FileChangeItem(Message, tag="fileChange"):
    id: str
    changes: list[Change]
    status: ItemStatus = "inProgress"


Item = CommandItem | FileChangeItem


class ItemStarted(OnTurn):
    item: Item
    started_at_ms: int


class ItemCompleted(OnTurn):
    item: Item
    completed_at_ms: int


class OutputDelta(OnTurn):
    item_id: str
    delta: str


class HookEntry(Message):
    kind: Literal["warning", "feedback", "error"]
    text: str


class HookRun(Message):
    id: str
    event_name: str
    source_path: str
    """The hook's name: its command line."""
    display_order: int
    started_at: int
    status: str = "running"
    entries: list[HookEntry] = []  # noqa: RUF012
    completed_at: int | None = None
    duration_ms: int | None = None
    execution_mode: str = "sync"
    handler_type: str = "command"
    scope: str = "turn"


class HookChanged(OnTurn):
    run: HookRun
