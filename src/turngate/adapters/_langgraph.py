"""Calls whose questions are LangGraph interrupts.

After an interrupt LangGraph runs the whole task again, and hands its answers to the calls of `interrupt` in order.
So each task keeps a journal: a call that is replayed takes its result from there, and a deferred one carries on.
"""

import asyncio
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langgraph.config import get_config
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from turngate import ApprovalRequest, Decision, Result
from turngate.adapters._answers import LOST_QUESTION, defer, question, resume, resume_awaited
from turngate.adapters._tools import AnySession


@dataclass(eq=False)
class _Call:
    tool: str
    input: Mapping[str, Any]
    result: Result
    asked: int = 0
    """How many of the task's questions there were, once this call had put its latest."""
    is_open: bool = False


@dataclass
class _Journal:
    calls: list[_Call] = field(default_factory=list)
    questions: list[dict[str, Any]] = field(default_factory=list)


class _Pass:
    """One run of a task, from its top."""

    def __init__(self, journal: _Journal) -> None:
        self.journal = journal
        self.unclaimed = list(journal.calls)
        self._answers_taken = 0

    def replayed(self, tool: str, input: Mapping[str, Any]) -> _Call | None:
        call = next((call for call in self.unclaimed if (call.tool, call.input) == (tool, input)), None)
        if call:
            self.unclaimed.remove(call)
            if not call.is_open:
                self._take_answers(call.asked)
        return call

    def record(self, tool: str, input: Mapping[str, Any], result: Result) -> _Call:
        call = _Call(tool, input, result)
        # A plain read is done afresh, so that an edit does not undo what changed while its question was open.
        if tool != "read_file" or result.request:
            self.journal.calls.append(call)
        return call

    def answer(self, call: _Call, request: ApprovalRequest) -> Any:
        """Raises LangGraph's interrupt until there is one. A new question never gets an earlier one's answer."""
        if not call.is_open:
            self.journal.questions.append(_review(request))
            call.asked, call.is_open = len(self.journal.questions), True
        answer = self._take_answers(call.asked)
        call.is_open = False
        return _decision(answer)

    def _take_answers(self, count: int) -> Any:
        answer = None
        while self._answers_taken < count:
            answer = interrupt(self.journal.questions[self._answers_taken])
            self._answers_taken += 1
        return answer


# By session, since a server may build a new graph for the request that brings the answer.
_journals: weakref.WeakKeyDictionary[AnySession, dict[str, _Journal]] = weakref.WeakKeyDictionary()
_passes: weakref.WeakKeyDictionary[Any, dict[str, _Pass]] = weakref.WeakKeyDictionary()


class InterruptingCalls:
    def __init__(self, session: AnySession, ask_framework: bool) -> None:
        self._blocking, self._awaited = session.blocking(), session.awaited()
        self._journals = _journals.setdefault(session, {})
        self._ask_framework = ask_framework

    def call(self, tool: str, input: Mapping[str, Any]) -> Result:
        if (task := self._task()) is None:
            return self._blocking.call(tool, input)
        if self._may_be_lost(task) and _stopped_at_our_question(task):
            return self._lost(tool, input)
        run = self._pass(task)
        call = run.replayed(tool, input) or run.record(tool, input, self._blocking.call(tool, input, approver=defer))
        while request := call.result.request:
            for stale in self._keep(task, run, call):
                self._blocking.cancel(stale)
            call.result = resume(self._blocking, request, run.answer(call, request))
        return call.result

    async def call_awaited(self, tool: str, input: Mapping[str, Any]) -> Result:
        session = self._awaited
        if (task := self._task()) is None:
            return await session.call(tool, input)
        if self._may_be_lost(task) and await asyncio.to_thread(_stopped_at_our_question, task):
            return self._lost(tool, input)
        run = self._pass(task)
        call = run.replayed(tool, input) or run.record(tool, input, await session.call(tool, input, approver=defer))
        while request := call.result.request:
            for stale in self._keep(task, run, call):
                await session.cancel(stale)
            call.result = await resume_awaited(session, request, run.answer(call, request))
        return call.result

    def _task(self) -> Mapping[str, Any] | None:
        """The running task's settings, if it can be interrupted and resumed."""
        try:
            task = get_config().get("configurable", {})
        except RuntimeError:  # Outside any graph.
            return None
        return task if self._ask_framework and task.get("__pregel_checkpointer") else None

    def _pass(self, task: Mapping[str, Any]) -> _Pass:
        # LangGraph makes this object anew for each run of a task, and drops it afterwards.
        passes = _passes.setdefault(task["__pregel_read"], {})
        return passes.setdefault(self._blocking.id, _Pass(self._journals.get(task["checkpoint_ns"]) or _Journal()))

    def _keep(self, task: Mapping[str, Any], run: _Pass, call: _Call) -> list[str]:
        """Keep the journal, now that it has a question. Gives the ids of waiting calls that a new one supersedes."""
        self._journals[task["checkpoint_ns"]] = run.journal
        stale = [] if call.is_open else [other for other in run.unclaimed if other.is_open]
        for other in stale:
            run.unclaimed.remove(other)
            run.journal.calls.remove(other)
        return [other.result.call_id for other in stale]

    def _may_be_lost(self, task: Mapping[str, Any]) -> bool:
        pad = task["__pregel_scratchpad"]
        is_resumed = bool(pad.resume) or pad.get_null_resume(False) is not None
        return is_resumed and task["checkpoint_ns"] not in self._journals

    def _lost(self, tool: str, input: Mapping[str, Any]) -> Result:
        turn = self._blocking.turn
        return Result(tool, "", turn.turn_id, input, turn.approval.spelled(), "failed", LOST_QUESTION)


def _stopped_at_our_question(task: Mapping[str, Any]) -> bool:
    info = get_runtime().execution_info
    assert info is not None
    graph_namespace = info.checkpoint_ns.rpartition("|")[0]
    place = {"thread_id": info.thread_id, "checkpoint_ns": graph_namespace, "checkpoint_id": info.checkpoint_id}
    saved = task["__pregel_checkpointer"].get_tuple({"configurable": place})
    return any(
        isinstance(stop.value, dict) and "turngate" in stop.value
        for task_id, channel, stops in (saved and saved.pending_writes) or ()
        if (task_id, channel) == (info.task_id, "__interrupt__")
        for stop in stops
    )


def _review(request: ApprovalRequest) -> dict[str, Any]:
    """In the shape of LangChain's human-in-the-loop middleware, which front ends already show."""
    asked = question(request)
    action = {"name": request.tool, "args": asked["turngate"]["input"], "description": asked["description"]}
    choices = {"action_name": request.tool, "allowed_decisions": ["approve", "reject"]}
    return {"action_requests": [action], "review_configs": [choices], **asked}


def _decision(answer: Any) -> Any:
    match answer:
        case True | {"decisions": [{"type": "approve"}]}:
            return Decision.ACCEPT
        case str():
            return answer
    return Decision.DECLINE
