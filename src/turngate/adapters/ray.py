"""Sessions on a Ray cluster, one actor each, with the approver and the records on the driver."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from turngate import Approver, Decision, Result, Turn
from turngate.adapters._ray_actor import ActorLostError, RemoteSession, block, wait_for

__all__ = ["ActorLostError", "AsyncRaySession", "RaySession"]


class RaySession(RemoteSession):
    def call(
        self, tool: str, input: Mapping[str, Any], call_id: str | None = None, *, approver: Approver | None = None
    ) -> Result:
        return block(self._call(tool, input, call_id, approver))

    def shell(
        self,
        command: str | Sequence[str],
        *,
        call_id: str | None = None,
        approver: Approver | None = None,
        **input: Any,
    ) -> Result:
        return self.call("shell", {"command": command, **input}, call_id, approver=approver)

    def apply_patch(self, patch: str, call_id: str | None = None, *, approver: Approver | None = None) -> Result:
        return self.call("apply_patch", {"patch": patch}, call_id, approver=approver)

    def resume(self, approval_id: str, decision: Decision | str) -> Result:
        return block(self._resume(approval_id, decision))

    def start_turn(self, **options: Any) -> Turn:
        return block(self._start_turn(options))

    def tool_specs(self, shape: str = "openai") -> list[dict[str, Any]]:
        return block(self._tool_specs(shape))

    def cancel(self, call_id: str | None = None) -> None:
        block(self._invoke("cancel", call_id))

    def close(self) -> None:
        block(self._close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncRaySession(RemoteSession):
    async def call(
        self, tool: str, input: Mapping[str, Any], call_id: str | None = None, *, approver: Approver | None = None
    ) -> Result:
        return await wait_for(self._call(tool, input, call_id, approver))

    async def shell(
        self,
        command: str | Sequence[str],
        *,
        call_id: str | None = None,
        approver: Approver | None = None,
        **input: Any,
    ) -> Result:
        return await self.call("shell", {"command": command, **input}, call_id, approver=approver)

    async def apply_patch(self, patch: str, call_id: str | None = None, *, approver: Approver | None = None) -> Result:
        return await self.call("apply_patch", {"patch": patch}, call_id, approver=approver)

    async def resume(self, approval_id: str, decision: Decision | str) -> Result:
        return await wait_for(self._resume(approval_id, decision))

    async def start_turn(self, **options: Any) -> Turn:
        return await wait_for(self._start_turn(options))

    async def tool_specs(self, shape: str = "openai") -> list[dict[str, Any]]:
        return await wait_for(self._tool_specs(shape))

    async def cancel(self, call_id: str | None = None) -> None:
        await wait_for(self._invoke("cancel", call_id))

    async def close(self) -> None:
        await wait_for(self._close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
