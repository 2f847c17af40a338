"""The session's tools in Pydantic AI, which starts a tool again from its top after an approval."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args
from weakref import WeakKeyDictionary

from pydantic_ai import ApprovalRequired, DeferredToolRequests, RunContext, ToolApproved, ToolDefinition, ToolFailed
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturnPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from turngate import ApprovalRequest, Decision, Result
from turngate.adapters._answers import LOST_QUESTION, defer, question, resume_awaited
from turngate.adapters._tools import AnySession, specs

_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())
_CallKey = tuple[str | None, str | None]
"""The run in which the model made a call, and the call's id, which some models use again in other runs."""


@dataclass
class _Asked:
    arguments: dict[str, Any]
    result: Result


@dataclass
class _Memory:
    runs: set[str | None] = field(default_factory=set)
    asked: dict[_CallKey, _Asked] = field(default_factory=dict)
    """Finished calls stay, so that an approval that arrives twice gets the same result."""


# By session, since a server may build a new agent for the request that brings the answer.
_memories: WeakKeyDictionary[AnySession, _Memory] = WeakKeyDictionary()


class TurngateToolset(AbstractToolset[Any]):
    """Asks through the framework if the agent can take approvals, else the session's approver.

    `ask_framework` settles that outright.
    """

    def __init__(
        self,
        session: AnySession,
        names: Collection[str] | None = None,
        *,
        ask_framework: bool | None = None,
        id: str = "turngate",
    ) -> None:
        self._session = session.awaited()
        self._memory = _memories.setdefault(session, _Memory())
        self._ask_framework = ask_framework
        self._id = id
        self._definitions = [
            ToolDefinition(name=name, description=description, parameters_json_schema=schema, strict=False)
            for name, description, schema in specs(session, names)
        ]

    @property
    def id(self) -> str:
        return self._id

    async def get_instructions(self, ctx: RunContext[Any]) -> str:
        return self._session.describe_permissions(can_ask=True)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        self._memory.runs.add(ctx.run_id)
        await self._end_refused_calls(ctx)
        return {
            tool.name: ToolsetTool(toolset=self, tool_def=tool, max_retries=ctx.max_retries, args_validator=_ANY_OBJECT)
            for tool in self._definitions
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str:
        key = _key(ctx, ctx.tool_call_id)
        result = await self._carry_on(key, tool_args, ctx) if ctx.tool_call_approved else None
        can_stop = _can_stop_for_approval(ctx) if self._ask_framework is None else self._ask_framework
        has_channel = can_stop or (self._ask_framework is None and _has_handler(ctx))
        if result is None:
            result = await self._session.call(name, tool_args, approver=defer if has_channel else None)
        while has_channel and (request := result.request):
            self._memory.asked[key] = asked = _Asked(tool_args, result)
            answer = await self._ask_handler(ctx, ToolCallPart(name, tool_args, ctx.tool_call_id or ""), request)
            if answer == Decision.DEFER:
                if can_stop:
                    raise ApprovalRequired(question(request))
                answer = Decision.DECLINE
            result = asked.result = await resume_awaited(self._session, request, answer)
        if result.status != "completed":
            raise ToolFailed(result.model_output)
        return result.model_output

    async def _carry_on(self, key: _CallKey, arguments: dict[str, Any], ctx: RunContext[Any]) -> Result | None:
        """None if the approval was for some other question than ours, so that the call has yet to start."""
        if (asked := self._memory.asked.get(key)) is None:
            if key[0] not in self._memory.runs:
                raise ToolFailed(f"Failed: {LOST_QUESTION}")
            return None
        edited = arguments != asked.arguments
        if request := asked.result.request:
            answer = Decision.DECLINE if edited else _yes(ctx.tool_call_metadata, request)
            asked.result = await resume_awaited(self._session, request, answer)
        return None if edited else asked.result

    async def _ask_handler(self, ctx: RunContext[Any], call: ToolCallPart, request: ApprovalRequest) -> Any:
        """Not by raising `ApprovalRequired`, which reaches a handler only once for each call."""
        call_id = call.tool_call_id
        requests = DeferredToolRequests(approvals=[call], metadata={call_id: question(request)})
        try:
            results = ctx.tool_manager and await ctx.tool_manager.resolve_deferred_tool_calls(requests)
        except BaseException:
            await self._session.cancel(request.call_id)
            raise
        if not results or call_id not in results.approvals:
            return Decision.DEFER
        approval = results.approvals[call_id]
        as_asked = isinstance(approval, ToolApproved) and approval.override_args in (None, call.args)
        return _yes(results.metadata.get(call_id), request) if approval is True or as_asked else Decision.DECLINE

    async def _end_refused_calls(self, ctx: RunContext[Any]) -> None:
        """The framework gives the model a no by itself, and never calls the tool again."""
        for key, asked in list(self._memory.asked.items()):
            if (request := asked.result.request) and _key(ctx, key[1]) == key and _has_return(ctx, key[1]):
                asked.result = await resume_awaited(self._session, request, Decision.DECLINE)


def _yes(metadata: Any, request: ApprovalRequest) -> Any:
    """What an approval means. The host's metadata may choose a longer span, and say which question it answers."""
    given = metadata if isinstance(metadata, dict) else {}
    if given.get("turngate", {}).get("approval_id", request.approval_id) != request.approval_id:
        return Decision.DEFER
    return given.get("decision", Decision.ACCEPT)


def _key(ctx: RunContext[Any], call_id: str | None) -> _CallKey:
    for message in reversed(ctx.messages):
        if isinstance(message, ModelResponse) and any(call.tool_call_id == call_id for call in message.tool_calls):
            return message.run_id, call_id
    return ctx.run_id, call_id


def _has_return(ctx: RunContext[Any], call_id: str | None) -> bool:
    for message in reversed(ctx.messages):
        for part in message.parts:
            if isinstance(part, ToolCallPart | ToolReturnPart) and part.tool_call_id == call_id:
                return isinstance(part, ToolReturnPart)
    return False


def _has_handler(ctx: RunContext[Any]) -> bool:
    return any(isinstance(capability, HandleDeferredToolCalls) for capability in ctx.capabilities.values())


def _can_stop_for_approval(ctx: RunContext[Any]) -> bool:
    def allows(output: object) -> bool:
        members = output if isinstance(output, Sequence) and not isinstance(output, str) else get_args(output)
        return output is DeferredToolRequests or any(map(allows, members))

    return ctx.agent is not None and allows(ctx.agent.output_type)
