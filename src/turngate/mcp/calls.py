"""Takes a `tools/call` through the session, and its questions to the user.

Up to protocol 2025-11-25 the server asks while the request is open. From 2026-07-28 it answers with the question,
and the client sends the call again: the gate defers the call meanwhile, so that no attempt is made twice.
"""

import asyncio
from collections.abc import Coroutine
from functools import partial
from itertools import count
from time import monotonic
from typing import Any, NamedTuple

import anyio
from mcp import types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from turngate import ApprovalRequest, Approver, AsyncSession, Decision, Result
from turngate.mcp.forms import can_show_forms, decision_from, form_for
from turngate.mcp.progress import Progress
from turngate.mcp.results import refusal, tool_result
from turngate.mcp.tickets import Tickets
from turngate.mcp.turns import Turns, client_turn

Context = ServerRequestContext[Any]
Reply = types.CallToolResult | types.InputRequiredResult

PROGRESS_SECONDS = 0.25
HEARTBEAT_SECONDS = 5.0
_NO_SUCH_QUESTION = (
    "Failed: this answer is to no open question. The question was already answered, has expired, "
    "or belongs to another call. Nothing was run for this request."
)


class _Waiting(NamedTuple):
    request: ApprovalRequest
    progress: Progress


class Calls:
    def __init__(self, session: AsyncSession, question_seconds: float) -> None:
        self._session = session
        self._question_seconds = question_seconds
        self._tickets: Tickets[_Waiting] = Tickets(question_seconds, self._abandon)
        self._turns = Turns(monotonic())
        self._numbers = count(1)
        self._clean_ups: set[asyncio.Task[None]] = set()

    async def handle(self, context: Context, params: types.CallToolRequestParams) -> Reply:
        if params.request_state is None and not params.input_responses:
            return await self._begin(context, params)
        waiting = self._tickets.redeem(params.request_state or "", params.name, params.arguments or {})
        if waiting is None:
            return refusal(_NO_SUCH_QUESTION)
        request = waiting.request
        reply = (params.input_responses or {}).get(request.approval_id)
        if not isinstance(reply, types.ElicitResult):
            return self._ask_by_reply(context, params, waiting)
        work = self._session.resume(request.approval_id, decision_from(request, reply))
        return await self._carry(context, params, request.call_id, waiting.progress, work)

    async def _begin(self, context: Context, params: types.CallToolRequestParams) -> Reply:
        if self._turns.call_began(client_turn(context.meta), monotonic()):
            await self._session.start_turn()
        call_id, progress = f"c{next(self._numbers)}", Progress()
        approver = self._approver(context)
        work = self._session.call(
            params.name, params.arguments or {}, call_id, approver=approver, on_event=progress.hear
        )
        return await self._carry(context, params, call_id, progress, work)

    def _approver(self, context: Context) -> Approver | None:
        if not can_show_forms(context.session.client_capabilities):
            return None
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return lambda _: Decision.DEFER
        return partial(self._ask_by_request, context)

    async def _carry(
        self,
        context: Context,
        params: types.CallToolRequestParams,
        call_id: str,
        progress: Progress,
        work: Coroutine[Any, Any, Result],
    ) -> Reply:
        running = asyncio.create_task(work)
        try:
            await _report_until_done(context, progress, running)
            result = running.result()
        except BaseException:
            with anyio.CancelScope(shield=True):
                await self._session.cancel(call_id)
                await asyncio.wait([running])
                # Again, for a call that was just being put aside.
                await self._end(call_id)
            raise
        if result.request:
            return self._ask_by_reply(context, params, _Waiting(result.request, progress))
        self._turns.call_ended(monotonic())
        return tool_result(result)

    async def _ask_by_request(self, context: Context, request: ApprovalRequest) -> Decision:
        form = form_for(request, context.protocol_version, turn_span=self._turns.span)
        with anyio.move_on_after(self._question_seconds):
            reply = await context.session.elicit_form(form.message, form.requested_schema, context.request_id)
            return decision_from(request, reply)
        raise TimeoutError(f"the user did not answer within {self._question_seconds:g} s")

    def _ask_by_reply(self, context: Context, params: types.CallToolRequestParams, waiting: _Waiting) -> Reply:
        form = form_for(waiting.request, context.protocol_version, turn_span=self._turns.span)
        return types.InputRequiredResult(
            input_requests={waiting.request.approval_id: types.ElicitRequest(params=form)},
            request_state=self._tickets.issue(params.name, params.arguments or {}, waiting),
        )

    def _abandon(self, waiting: _Waiting) -> None:
        """A command that waits on a held connection would otherwise live as long as the server."""
        task = asyncio.create_task(self._end(waiting.request.call_id, "the question was not answered in time"))
        self._clean_ups.add(task)
        task.add_done_callback(self._clean_ups.discard)

    async def _end(self, call_id: str, reason: str | None = None) -> None:
        self._turns.call_ended(monotonic())
        await self._session.cancel(call_id, reason=reason)


async def _report_until_done(context: Context, progress: Progress, running: asyncio.Task[Result]) -> None:
    """A silent command is reported too, since a client may take progress as its sign of life."""
    started = last_sent = monotonic()
    last_message = ""
    while not (await asyncio.wait([running], timeout=PROGRESS_SECONDS))[0]:
        message, now = progress.message(), monotonic()
        if message != last_message or now - last_sent >= HEARTBEAT_SECONDS:
            await context.session.report_progress(round(now - started, 2), message=message)
            last_message, last_sent = message, now
