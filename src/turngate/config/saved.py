"""The answers that were given with `accept_always`."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from turngate.config.store import read_state, state_path, update_state
from turngate.errors import ConfigError
from turngate.policy.permissions import Permissions
from turngate.policy.turn import Turn

_FILE = "answers.json"
_VERSION = 1


class SavedAnswer(NamedTuple):
    id: str
    workspace_roots: list[str]
    prefix: list[str]
    """Empty for a host, which any command may then reach."""
    permissions: Permissions
    skips_question: bool
    """Whether it was the answer to the question before the run."""
    policy: dict[str, Any]


def saved_answers() -> list[SavedAnswer]:
    try:
        records = read_state(_FILE, _VERSION).get("answers", [])
        return [SavedAnswer(**{**record, "permissions": Permissions(**record["permissions"])}) for record in records]
    except (KeyError, TypeError) as error:
        raise ConfigError(f"{state_path(_FILE)}: is damaged ({error}); repair or remove it") from None


def forget_answers(ids: Sequence[str]) -> None:
    def remove(state: dict[str, Any]) -> None:
        records = state.get("answers", [])
        if unknown := set(ids).difference(record["id"] for record in records):
            raise ConfigError(f"no saved answer has the id {', '.join(map(repr, sorted(unknown)))}")
        state["answers"] = [record for record in records if record["id"] not in ids]

    update_state(_FILE, _VERSION, remove)


class SavedAnswers:
    """A session's view of the file, read again when it changes, so that a removed answer stops at once."""

    def __init__(self) -> None:
        self._path = state_path(_FILE)
        self._cached: tuple[object, list[SavedAnswer]] = (None, [])

    def under(self, turn: Turn) -> list[SavedAnswer]:
        if not os.access(self._path, os.F_OK):
            return []
        status = os.stat(self._path)
        stamp = (status.st_ino, status.st_mtime_ns, status.st_size, turn.policy)
        cached = self._cached
        if cached[0] != stamp:
            binding = (list(turn.workspace_roots), _policy_record(turn))
            found = [answer for answer in saved_answers() if (answer.workspace_roots, answer.policy) == binding]
            cached = self._cached = (stamp, found)
        return cached[1]

    def add(self, turn: Turn, prefix: Sequence[str], grant: Permissions, *, skips_question: bool) -> None:
        answer = SavedAnswer("", list(turn.workspace_roots), list(prefix), grant, skips_question, _policy_record(turn))
        record = {**answer._asdict(), "permissions": grant.to_dict()}

        def append(state: dict[str, Any]) -> None:
            records = state.setdefault("answers", [])
            if all({**other, "id": ""} != record for other in records):
                records.append({**record, "id": os.urandom(4).hex()})

        update_state(_FILE, _VERSION, append)


def _policy_record(turn: Turn) -> dict[str, Any]:
    profile = turn.profile
    return {
        "approval": turn.approval.spelled(),
        "profile": profile.name,
        "file_system": sorted({f"{entry.access} {entry.path}" for entry in profile.entries}),
        "denied_hosts": sorted(profile.network.deny),
    }
