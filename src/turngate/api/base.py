"""What `Session` and `AsyncSession` share, which is everything but the waiting."""

# Or `inspect.signature` would evaluate the names that are imported only for types.
from __future__ import annotations

import sys
from _thread import start_new_thread
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from turngate.api.awaiting import resolve_in_own_loop
from turngate.api.signatures import ApprovalOption, TurnOptions
from turngate.errors import ConfigError, choose_from
from turngate.gate.call import Approver
from turngate.gate.direct import start_direct
from turngate.gate.events import Listener
from turngate.gate.gate import Gate
from turngate.gate.jobs import JobInfo
from turngate.gate.options import PathLike, function
from turngate.gate.setting import Setting
from turngate.gate.tool import Tool
from turngate.policy.limits import Limits
from turngate.policy.profiles import Profile
from turngate.policy.turn import Turn
from turngate.sandbox.execution import Execution, OutputListener
from turngate.sandbox.interface import Command
from turngate.tools.builtin import built_in_tools

if TYPE_CHECKING:
    from turngate.api.async_session import AsyncSession
    from turngate.api.explain import Explanation
    from turngate.api.session import Session

HookCallables = Mapping[str, Sequence[Callable[..., Any]]]


class BaseSession:
    _owner: BaseSession | None = None
    """For a view, the session that it keeps alive."""

    def __init__(
        self,
        cwd: PathLike = ".",
        *,
        sandbox: str | None = None,
        permissions: str | Profile | None = None,
        approval: ApprovalOption | None = None,
        approver: Approver | None = None,
        workspace_roots: Sequence[PathLike] | None = None,
        add_dirs: Sequence[PathLike] = (),
        deny: Sequence[PathLike] = (),
        allow_hosts: Sequence[str] = (),
        allow_git: bool = False,
        publish_ports: Sequence[int] = (),
        background: Literal["end", "keep"] = "end",
        config: PathLike | None = None,
        config_overrides: Sequence[str] = (),
        hooks: PathLike | HookCallables | None = None,
        rules: Sequence[PathLike] = (),
        limits: Limits | dict[str, int | None] | None = None,
        approvals_reviewer: str | None = None,
        guardian: Callable[[dict[str, Any]], object] | None = None,
        strict_review: bool = False,
        audit: bool | PathLike = False,
        private_tmp: bool = True,
    ) -> None:
        if background not in ("end", "keep"):
            raise ConfigError(f"background must be 'end' or 'keep', not {background!r}")
        function("approver", approver, "a request")
        setting = Setting(
            cwd,
            sandbox=sandbox,
            permissions=permissions,
            approval=approval,
            workspace_roots=workspace_roots,
            approvals_reviewer=approvals_reviewer or ("auto_review" if guardian else None),
            add_dirs=add_dirs,
            deny=deny,
            allow_hosts=allow_hosts,
            allow_git=allow_git,
            publish_ports=publish_ports,
            config=config,
            config_overrides=config_overrides,
            hooks=None if isinstance(hooks, Mapping) else hooks,
            rules=rules,
            limits=limits,
            private_tmp=private_tmp,
            hidden=[audit] if audit and audit is not True else (),
        )
        self._gate = Gate(
            setting,
            built_in_tools(),
            approver=approver,
            resolve=resolve_in_own_loop,
            hook_callables=hooks if isinstance(hooks, Mapping) else {},
            guardian=guardian,
            strict_review=strict_review,
            keep_background=background == "keep",
        )
        if audit:
            from turngate.gate.audit.trail import AuditTrail

            self.subscribe(AuditTrail(self._gate, None if audit is True else audit))

    @property
    def id(self) -> str:
        return self._gate.session_id

    @property
    def turn(self) -> Turn:
        """The policy that the next call runs under."""
        return self._gate.turn

    @property
    def notices(self) -> Sequence[str]:
        """What the user should hear about the configuration, such as a project's files that were skipped."""
        return self._gate.settings.notices

    @property
    def profiles(self) -> Mapping[str, Profile]:
        return self._gate.settings.profiles

    @property
    def streams_output(self) -> bool:
        """False if output has to wait for a PostToolUse hook, so that no `OutputReceived` event comes."""
        return not self._gate.may_redact

    def awaited(self) -> AsyncSession:
        """The same session, with methods to await."""
        from turngate.api.async_session import AsyncSession

        return self._view(AsyncSession)

    def blocking(self) -> Session:
        """The same session, with methods that block."""
        from turngate.api.session import Session

        return self._view(Session)

    def register_tool(self, tool: Tool, *, replace: bool = False) -> None:
        name = getattr(tool, "name", None)
        if not isinstance(tool, Tool) or not isinstance(name, str) or not name:
            raise ConfigError(f"a tool is an instance of a subclass of turngate.Tool with a `name`, not {tool!r}")
        if name in self._gate.tools and not replace:
            raise ConfigError(f"a tool named {name!r} is already registered; pass replace=True to take its place")
        self._gate.tools[name] = tool

    def tool_specs(self, shape: str = "openai") -> list[dict[str, Any]]:
        """The tools' schemas for function calling, in the shape `openai`, `openai-chat`, `anthropic` or `mcp`."""
        from turngate.api.describe import tool_specs

        return tool_specs(self._gate.tools.values(), shape)

    def describe_permissions(self, *, can_ask: bool = False) -> str:
        """A few lines for a system prompt. Pass `can_ask` if calls bring an approver that the session lacks."""
        from turngate.api.describe import describe_permissions

        return describe_permissions(self._gate, can_ask=can_ask)

    def explain(self, command: str | Sequence[str], **input: Any) -> Explanation:
        """What `shell` would do with this input, without running it or any hook."""
        from turngate.api.explain import explain

        return explain(self._gate, {"command": command, **input})

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Hear every event of the calls that start from now on. Returns the function that stops it."""
        if not callable(listener):
            raise ConfigError(f"a listener must be a function that takes an event, not {listener!r}")
        gate = self._gate

        def unsubscribe() -> None:
            gate.listeners = tuple(other for other in gate.listeners if other is not listener)

        gate.listeners += (listener,)
        return unsubscribe

    def send_signal(self, call_id: str, number: int) -> bool:
        """Signal the process group of a call's command, as a terminal would. False if none is running."""
        if execution := self._gate.execution_of(call_id):
            execution.send_signal(number)
        return execution is not None

    def resize(self, call_id: str, rows: int, columns: int) -> bool:
        """Resize the terminal of a call's command, if it has one. False if none is running."""
        if execution := self._gate.execution_of(call_id):
            execution.resize(rows, columns)
        return execution is not None

    def start_command(
        self, command: Command, *, on_output: OutputListener | None = None, **overrides: Any
    ) -> Execution:
        """One attempt with no hooks and no questions, for a command that the host program itself wants run.

        `overrides` are those of `start_turn`, for this command alone. A `forbidden` rule raises InputError.
        """
        return start_direct(self._gate, command, self._gate.setting.choices(**overrides), on_output)

    def __del__(self) -> None:
        # On a thread, because a collection can happen anywhere, even under one of the locks that closing takes.
        gate = getattr(self, "_gate", None)
        if gate and self._owner is None and not gate.closed and not sys.is_finalizing():
            with suppress(RuntimeError):
                start_new_thread(gate.close, ())

    def jobs(self) -> list[JobInfo]:
        """The commands that have outlived their call."""
        return self._gate.jobs.list()

    def _view[View: BaseSession](self, kind: type[View]) -> View:
        if isinstance(self, kind):
            return self
        view = kind.__new__(kind)
        view._gate, view._owner = self._gate, self
        return view

    def _start_turn(
        self, turn_id: str | None = None, transcript: Sequence[Any] | None = None, **overrides: Any
    ) -> Turn:
        if unknown := overrides.keys() - TurnOptions.__annotations__:
            raise ConfigError(choose_from("option", min(unknown), list(TurnOptions.__annotations__)))
        return self._gate.start_turn(self._gate.setting.choices(**overrides), turn_id, transcript)
