"""One client: the handshake, and the way from each message to its handler and back."""

import os
import sys
from collections.abc import Callable
from typing import Any

import msgspec

from turngate import ConfigError, SandboxError, Session, TurngateError, __version__, config_folder
from turngate.server.choices import choices_hint
from turngate.server.commands import Commands
from turngate.server.errors import INTERNAL_ERROR, INVALID_REQUEST, WireError
from turngate.server.lines import UNREADABLE, BadLine, Envelope, describe
from turngate.server.outbox import Outbox
from turngate.server.protocol import common
from turngate.server.protocol.methods import CLIENT_REQUESTS
from turngate.server.protocol.threads import ToolListParams, ToolListResult
from turngate.server.questions import Questions
from turngate.server.relay import Job
from turngate.server.threads import OpenSession, Threads

_EXPERIMENTAL = {
    "permissions": "permissions",
    "permission_profile": "permissionProfile",
    "runtime_workspace_roots": "runtimeWorkspaceRoots",
}
_LONGEST_ERROR = 2000


class Connection:
    def __init__(
        self, open_session: OpenSession, outbox: Outbox, complain: Callable[[str], None], timeout: float | None
    ) -> None:
        self._open_session = open_session
        self._outbox = outbox
        self._complain = complain
        self._session = open_session(private_tmp=False)
        self._questions = Questions(outbox)
        self._commands = commands = Commands(self._session, outbox, timeout)
        self._threads = threads = Threads(open_session, self._session.turn.cwd, outbox, self._questions, timeout)
        self._capabilities: common.Capabilities | None = None
        self._hung_up = False
        self._handlers: dict[str, Callable[[Any, Job], object]] = {
            "initialize": self._initialize,
            "permissionProfile/list": self._list_profiles,
            "thread/start": threads.start,
            "thread/unsubscribe": threads.unsubscribe,
            "turn/start": threads.start_turn,
            "turn/end": threads.end_turn,
            "turn/interrupt": threads.interrupt_turn,
            "tool/list": self._list_tools,
            "tool/call": threads.call_tool,
            "command/exec": commands.exec,
            "command/exec/write": commands.write,
            "command/exec/resize": commands.resize,
            "command/exec/terminate": commands.terminate,
        }

    def receive(self, message: Envelope | BadLine, job: Job) -> None:
        if isinstance(message, BadLine):
            self._refuse_line(message)
        elif message.id is None:
            return  # No notification of a client's needs anything done.
        elif message.method is not None:
            self._serve(message.id, message.method, message.params, job)
        elif message.result and bytes(message.error) in (b"", b"null"):
            self._questions.settle(message.id, message.result)
        else:
            self._questions.settle(message.id, ValueError("the client replied with an error"))

    def hang_up(self) -> None:
        """Decline the open questions and end what runs. Replies still go out."""
        self._hung_up = True
        for thread in self._threads.all():
            thread.abandon()
        self._questions.close()
        self._commands.end_all()

    def close(self) -> None:
        for session in (self._session, *(thread.session for thread in self._threads.all())):
            session.close()

    def _serve(self, request_id: common.RequestId, method: str, params: msgspec.Raw, job: Job) -> None:
        try:
            checked = self._read_params(method, params)
            self._outbox.send({"id": request_id, "result": self._handlers[method](checked, job)})
        except WireError as error:
            self._send_error(request_id, error.code, str(error))
        except TurngateError as error:
            code = INTERNAL_ERROR if isinstance(error, SandboxError) else INVALID_REQUEST
            self._send_error(request_id, code, str(error))
        except Exception as error:
            self._complain(f"{method} failed: {error!r}")
            self._send_error(request_id, INTERNAL_ERROR, f"internal error: {error!r}")
        if job.after_reply:
            job.after_reply()

    def _read_params(self, method: str, raw: msgspec.Raw) -> object:
        if self._hung_up:
            raise WireError("the server is shutting down")
        if method not in CLIENT_REQUESTS:
            raise WireError(f"unknown method {method[:100]!r}; the methods are {', '.join(CLIENT_REQUESTS)}")
        if (self._capabilities is None) != (method == "initialize"):
            raise WireError("Already initialized" if self._capabilities else "Not initialized")
        kind = CLIENT_REQUESTS[method][0]
        try:
            absent = len(raw) <= len(b"null") and bytes(raw) in (b"", b"null")
            params: object = msgspec.json.decode(b"{}" if absent else raw, type=kind)
        except UNREADABLE as error:
            raise WireError(f"Invalid request: {describe(error)}{choices_hint(error, kind)}") from None
        if self._capabilities and not self._capabilities.experimental_api and (name := _experimental_member(params)):
            raise WireError(f"{method}.{name} requires experimentalApi capability")
        if "\0" in (getattr(params, "cwd", None) or ""):
            raise WireError("`cwd` holds a NUL character")
        return params

    def _refuse_line(self, line: BadLine) -> None:
        head = line.head
        if head.id is None:
            self._complain(f"skipped a line: {line.fault}")
        elif head.method is not None:
            self._send_error(head.id, line.code, line.fault)
        elif head.result or head.error:
            self._questions.settle(head.id, ValueError(f"the client's answer cannot be read: {line.fault}"))

    def _send_error(self, request_id: common.RequestId, code: int, message: str) -> None:
        self._outbox.send({"id": request_id, "error": common.Error(code, message[:_LONGEST_ERROR])})

    def _initialize(self, params: common.InitializeParams, job: Job) -> common.InitializeResult:
        self._capabilities = params.capabilities or common.Capabilities()
        self._outbox.unwanted = frozenset(self._capabilities.opt_out_notification_methods or ())

        def warn() -> None:
            for notice in self._session.notices:
                self._outbox.notify("configWarning", common.ConfigWarning(notice))

        job.after_reply = warn
        agent = f"{params.client_info.name}/{__version__} (turngate)"
        return common.InitializeResult(
            agent, config_folder(), "unix", {"darwin": "macos"}.get(sys.platform, sys.platform)
        )

    def _list_tools(self, params: ToolListParams, _: Job) -> ToolListResult:
        return ToolListResult(self._session.tool_specs(params.shape))

    def _list_profiles(self, params: common.ProfileListParams, _: Job) -> common.ProfileListResult:
        cursor = params.cursor or "0"
        if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
            raise WireError(f"invalid cursor: {cursor!r}")
        # A session of its own, since the folder may be another project's, and trying a profile starts a turn.
        with self._open_session(cwd=os.path.join(self._session.turn.cwd, params.cwd or "")) as session:
            profiles = list(session.profiles.items())
            end = len(profiles) if params.limit is None else int(cursor) + max(1, params.limit)
            page = [
                common.ProfileSummary(name, profile.description, _is_allowed(session, name))
                for name, profile in profiles[int(cursor) : end]
            ]
        return common.ProfileListResult(page, str(end) if end < len(profiles) else None)


def _is_allowed(session: Session, profile: str) -> bool:
    try:
        session.start_turn(permissions=profile)
    except ConfigError:
        return False
    return True


def _experimental_member(params: object) -> str | None:
    if isinstance(getattr(params, "approval_policy", None), common.Granular):
        return "approvalPolicy.granular"
    return next((name for field, name in _EXPERIMENTAL.items() if getattr(params, field, None) is not None), None)
