"""Answers that last: for a turn, for the session, or saved. Each is bound to the policy it was given under."""

from _thread import allocate_lock
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from turngate.config.saved import SavedAnswers
from turngate.gate.records import Approval
from turngate.policy.approval import Decision
from turngate.policy.permissions import NO_PERMISSIONS, Permissions
from turngate.policy.turn import Turn

if TYPE_CHECKING:
    from turngate.gate.call import Call

_MOST_TURNS = 64
"""A deferred call may be answered in a later turn than its own, so more than the current one is kept."""


class Remembered(NamedTuple):
    by: str
    """`session` or `saved`."""
    grant: Permissions
    approved_exactly: bool
    approved_by_prefix: bool


class _Bound:
    """What has been answered under one policy."""

    def __init__(self) -> None:
        self.approved: set[Hashable] = set()
        self.grants: dict[Hashable, Permissions] = {}
        self.family_grants: dict[tuple[str, ...], Permissions] = {}
        self.for_all_calls = NO_PERMISSIONS


class Memory:
    def __init__(self) -> None:
        self._bound: dict[Hashable, _Bound] = {}
        self._for_turns: dict[Hashable, Permissions] = {}
        self._saved = SavedAnswers()
        self._lock = allocate_lock()

    def standing(self, turn: Turn) -> Permissions:
        """What every call of the turn is granted."""
        grant = self._for_turns.get((turn.turn_id, turn.policy), NO_PERMISSIONS) if self._for_turns else NO_PERMISSIONS
        if self._bound and (bound := self._bound.get(turn.policy)):
            grant |= bound.for_all_calls
        for answer in self._saved.under(turn):
            if not answer.prefix:
                grant |= answer.permissions
        return grant

    def recall(self, call: Call) -> Remembered | None:
        action, turn = call.action, call.turn
        grant, exactly = NO_PERMISSIONS, False
        if self._bound and (bound := self._bound.get(turn.policy)):
            keys = _keys(call)
            exactly = bound.approved.issuperset(keys)
            for key in keys:
                grant |= bound.grants.get(key, NO_PERMISSIONS)
            for family, granted in list(bound.family_grants.items()):
                if action.matches_prefix(family):
                    grant |= granted
        saved = [answer for answer in self._saved.under(turn) if answer.prefix and action.matches_prefix(answer.prefix)]
        if not (saved or grant or exactly):
            return None
        by = "session" if grant or exactly else "saved"
        for answer in saved:
            grant |= answer.permissions
        return Remembered(by, grant, exactly, any(answer.skips_question for answer in saved))

    def remember(
        self,
        call: Call,
        approval: Approval,
        grant: Permissions,
        prefix: Sequence[str] | None,
        *,
        skips_question: bool = False,
        family: Sequence[str] | None = None,
    ) -> None:
        if approval.decision == Decision.ACCEPT_ALWAYS and prefix:
            self._saved.add(call.turn, prefix, grant, skips_question=skips_question)
        elif approval.decision == Decision.ACCEPT_FOR_SESSION:
            with self._lock:
                bound = self._bound.setdefault(call.turn.policy, _Bound())
                if skips_question:
                    bound.approved.update(_keys(call))
                elif family:
                    bound.family_grants[tuple(family)] = bound.family_grants.get(tuple(family), NO_PERMISSIONS) | grant
                else:
                    bound.grants.update({key: bound.grants.get(key, NO_PERMISSIONS) | grant for key in _keys(call)})

    def remember_for_all_calls(self, turn: Turn, decision: Decision, grant: Permissions) -> None:
        if decision == Decision.ACCEPT_ALWAYS:
            self._saved.add(turn, (), grant, skips_question=False)
        elif decision == Decision.ACCEPT_FOR_SESSION:
            with self._lock:
                self._bound.setdefault(turn.policy, _Bound()).for_all_calls |= grant

    def forget_turn(self, turn: Turn) -> None:
        with self._lock:
            self._for_turns.pop((turn.turn_id, turn.policy), None)

    def grant_for_turn(self, turn: Turn, grant: Permissions) -> None:
        key = (turn.turn_id, turn.policy)
        with self._lock:
            self._for_turns[key] = self._for_turns.get(key, NO_PERMISSIONS) | grant
            if len(self._for_turns) > _MOST_TURNS:
                del self._for_turns[next(iter(self._for_turns))]


def _keys(call: Call) -> list[Hashable]:
    keys = call.action.approval_keys() or [(call.turn.cwd, repr(call.result.input))]
    return [(call.result.tool, key) for key in keys]
