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
        return [*map(_checked, records)]
    except (KeyError, TypeError) as error:
        raise ConfigError(f"{state_path(_FILE)}: is damaged ({error}); repair or remove it") from None


def _checked(record: dict[str, Any]) -> SavedAnswer:
    """A string where a list belongs would be read letter by letter, and its first letter is `/`."""
    grant = Permissions(**record["permissions"])
    answer = SavedAnswer(**{**record, "permissions": grant})
    texts = ([answer.id], answer.workspace_roots, answer.prefix, grant.read, grant.write, grant.connect)
    lists = [*((words, str) for words in texts), (grant.publish, int), ([answer.skips_question, grant.network], bool)]
    if not all(isinstance(items, list) and all(isinstance(item, kind) for item in items) for items, kind in lists):
        raise TypeError(f"a value of the answer {answer.id!r} has the wrong type")
    if not all(os.path.isabs(path) and os.path.normpath(path) == path for path in (*grant.read, *grant.write)):
        raise TypeError(f"a path of the answer {answer.id!r} is not absolute and plain")
    return answer


def forget_answers(ids: Sequence[str]) -> None:
    def remove(state: dict[str, Any]) -> None:
        records = state.get("answers", [])
        if unknown := set(ids).difference(answer.id for answer in saved_answers()):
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
        try:
            status = os.stat(self._path)
        except FileNotFoundError:
            return []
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
        "open_network": profile.network.unrestricted,
        "allowed_hosts": sorted(profile.network.allow),
        "denied_hosts": sorted(profile.network.deny),
    }
