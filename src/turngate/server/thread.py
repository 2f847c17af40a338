"""A thread's turns, and the calls in them."""

import os
from threading import Condition
from typing import Any

from msgspec import Raw

from turngate import ApprovalRequest, ApprovalResolved, CallStarted, ConfigError, Decision, Event, deny_host
from turngate.server.approvals import Answer, HostDenied, question_for, read_answer
from turngate.server.errors import WireError
from turngate.server.items import ItemView
from turngate.server.outbox import Outbox, now_ms
from turngate.server.patience import Patience
from turngate.server.profiles import profile_of
from turngate.server.protocol import threads as wire
from turngate.server.protocol.approvals import RequestResolved
from turngate.server.questions import Questions, Reply
from turngate.server.relay import Job
from turngate.server.thread_policy import ThreadPolicy

_INPUTS_KEPT = 50
_SECONDS_FOR_CALLS_TO_END = 5.0


def new_id() -> str:
    """A random UUID, without the import that `uuid` costs."""
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


class OpenTurn:
    """It takes calls while `inProgress`, and is over once it takes none and has none."""

    def __init__(self, turn_id: str) -> None:
        self.id = turn_id
        self.status: wire.TurnStatus = "inProgress"
        self.calls: dict[str, int | None] = {}
        """Each running call, and the id of the request that it is waiting on."""


class Thread:
    def __init__(self, policy: ThreadPolicy, outbox: Outbox, questions: Questions, timeout: float | None) -> None:
        self.policy = policy
        self.session = policy.session
        self.id = self.session.id
        self._outbox = outbox
        self._questions = questions
        self._lock = Condition()
        self._turns: dict[str, OpenTurn] = {}
        self._latest: OpenTurn | None = None
        self._status: wire.Idle | wire.Active = wire.Idle()
        self._transcript: list[dict[str, str]] = []
        self._abandoned = False
        self._timeout = timeout
        self._denied_hosts: set[str] = set()
        """The session read its rules before these were added to them."""

    def start_turn(self, params: wire.TurnStartParams) -> wire.TurnInfo:
        said = [{"role": "user", "content": part.text} for part in params.input if part.text]
        transcript = [*self._transcript, *said]
        del transcript[1:-_INPUTS_KEPT]  # The first says what the task is.
        before, lacked_reviewer = self.policy.settings(), self.policy.missing_reviewer
        unnamed = profile_of(params.sandbox_policy) if params.sandbox_policy else None
        turn = OpenTurn(self.policy.start_turn(params, unnamed, turn_id=new_id(), transcript=transcript).turn_id)
        self._transcript = transcript
        info = wire.TurnInfo(turn.id, turn.status)
        with self._lock:
            earlier, self._latest = self._latest, turn
            self._turns[turn.id] = turn
            if earlier:
                self._close(earlier, "completed")
            if (settings := self.policy.settings()) != before:
                self._outbox.notify("thread/settings/updated", wire.SettingsUpdated(self.id, settings))
            if not lacked_reviewer:
                self.warn_of_missing_reviewer()
            self._announce_status()
            self._outbox.notify("turn/started", wire.TurnChanged(self.id, info))
        return info

    def end_turn(self, turn_id: str | None, status: wire.TurnStatus) -> None:
        with self._lock:
            wanted = self._latest.id if turn_id is None and self._latest else turn_id
            if (turn := self._turns.get(wanted or "")) is None:
                raise WireError(f"no active turn {turn_id!r}" if turn_id else "no active turn")
            self._close(turn, status)

    def call(self, params: wire.ToolCallParams, job: Job) -> dict[str, Any]:
        if self._latest is None:
            self.start_turn(wire.TurnStartParams(self.id))
        turn = self._latest
        if turn is None or turn.status != "inProgress":
            raise WireError("the turn has ended; send turn/start first")
        view = ItemView(self._outbox, self.id, turn.id, Patience(params.input, self._timeout))
        started: list[str] = []

        def on_event(event: Event) -> None:
            if isinstance(event, CallStarted):
                started.append(event.call_id)
                self._admit(turn, event.call_id)
                job.step_aside()
            elif isinstance(event, ApprovalResolved):
                self._after_answer(turn, event)
            view.show(event)

        def approver(request: ApprovalRequest) -> Answer:
            try:
                return self._ask(turn, request)
            except ValueError:
                view.answer_was_invalid = True
                raise

        try:
            asks = None if self.policy.missing_reviewer else approver
            result = self.session.call(params.tool, params.input, params.call_id, approver=asks, on_event=on_event)
        finally:
            with self._lock:
                for call_id in started:
                    del turn.calls[call_id]
                    self._complete_if_over(turn)
        return {**result.to_dict(), "model_output": result.model_output}

    def warn_of_missing_reviewer(self) -> None:
        if why := self.policy.missing_reviewer:
            advice = 'every question is declined; set approvalsReviewer to "user" to answer them yourself'
            self._outbox.notify("warning", wire.ThreadWarning(self.id, f"{why}. Until then {advice}"))

    def close(self) -> None:
        with self._lock:
            for turn in list(self._turns.values()):
                self._close(turn, "interrupted")
            self._lock.wait_for(lambda: not self._turns, _SECONDS_FOR_CALLS_TO_END)
        self.session.close()

    def abandon(self) -> None:
        """The client has gone. A call that waits for it is ended only after its question has been declined."""
        with self._lock:
            self._abandoned = True
            for turn in self._turns.values():
                for call_id, request_id in list(turn.calls.items()):
                    if request_id is None:
                        self.session.cancel(call_id)

    def _admit(self, turn: OpenTurn, call_id: str) -> None:
        with self._lock:
            turn.calls[call_id] = None
            # Another call's `cancel` can have ended the turn a moment ago.
            if turn.status == "interrupted" or self._abandoned:
                self.session.cancel(call_id)

    def _ask(self, turn: OpenTurn, request: ApprovalRequest) -> Answer:
        with self._lock:
            if turn.status == "interrupted":
                return Decision.CANCEL
            if request.network_context and request.network_context.host in self._denied_hosts:
                return Decision.DECLINE
            self._announce_status(asking=True)
            request_id, replies = self._questions.ask(*question_for(request, self.id, now_ms()))
            turn.calls[request.call_id] = request_id
        reply: Reply = replies.get()
        with self._lock:
            turn.calls[request.call_id] = None
            self._outbox.notify("serverRequest/resolved", RequestResolved(self.id, request_id))
            self._announce_status()
        if isinstance(reply, ValueError):
            raise reply
        answer = read_answer(request, reply) if isinstance(reply, Raw) else reply
        if isinstance(answer, HostDenied):
            self._deny(answer.host)
            return Decision.DECLINE
        return answer

    def _deny(self, host: str) -> None:
        self._denied_hosts.add(host)
        try:
            deny_host(host)
        except ConfigError as error:
            self._outbox.notify("warning", wire.ThreadWarning(self.id, f"the deny holds for this thread only: {error}"))

    def _after_answer(self, turn: OpenTurn, event: ApprovalResolved) -> None:
        with self._lock:
            if event.approval.decision == Decision.CANCEL:
                self._close(turn, "interrupted")
            elif self._abandoned:
                self.session.cancel(event.call_id)

    def _close(self, turn: OpenTurn, status: wire.TurnStatus) -> None:
        if turn.status != "interrupted":
            turn.status = status
        for call_id, request_id in list(turn.calls.items()) if status == "interrupted" else ():
            self.session.cancel(call_id)
            if request_id is not None:
                self._questions.settle(request_id, Decision.CANCEL)
        self._complete_if_over(turn)

    def _complete_if_over(self, turn: OpenTurn) -> None:
        if turn.status != "inProgress" and not turn.calls and turn.id in self._turns:
            del self._turns[turn.id]
            self._lock.notify_all()
            self._announce_status()
            self._outbox.notify("turn/completed", wire.TurnChanged(self.id, wire.TurnInfo(turn.id, turn.status)))

    def _announce_status(self, *, asking: bool = False) -> None:
        waiting = asking or any(each is not None for turn in self._turns.values() for each in turn.calls.values())
        status = wire.Active(["waitingOnApproval"] if waiting else []) if self._turns else wire.Idle()
        if status != self._status:
            self._status = status
            self._outbox.notify("thread/status/changed", wire.StatusChanged(self.id, status))
