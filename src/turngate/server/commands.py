"""`command/exec`: an argv that the client itself wants run, with no thread, hooks or questions."""

import binascii
import os
from collections.abc import Callable
from threading import TIMEOUT_MAX
from time import monotonic
from typing import Any, Literal, cast

from turngate import Command, ConfigError, Execution, InputError, Session, Terminal
from turngate.server.errors import INTERNAL_ERROR, INVALID_PARAMS, WireError
from turngate.server.outbox import Outbox
from turngate.server.profiles import profile_of
from turngate.server.protocol.commands import (
    ExecOutputDelta,
    ExecParams,
    ExecResult,
    ResizeParams,
    Size,
    TerminateParams,
    WriteParams,
)
from turngate.server.protocol.common import Empty
from turngate.server.relay import Job

DEFAULT_TIMEOUT = 10.0
DEFAULT_OUTPUT_CAP = 1 << 20

# Exit codes as Codex reports them.
TIMED_OUT = 124
NOT_STARTED_IN_A_SANDBOX = 101
TERMINATED_ON_A_TERMINAL = 1


class Commands:
    """All share one session, whose cells stay warm for each policy."""

    def __init__(self, session: Session, outbox: Outbox, timeout: float | None) -> None:
        self._session = session
        self._outbox = outbox
        self._timeout = timeout or DEFAULT_TIMEOUT
        self._named: dict[str, Execution] = {}
        self._running: set[Execution] = set()
        self._ended = False

    def exec(self, params: ExecParams, job: Job) -> ExecResult:
        _check(params)
        if params.process_id in self._named:
            raise WireError(f"duplicate active command/exec process id: {params.process_id!r}")
        job.check_room()
        execution = self._start(params)
        self._running.add(execution)
        if params.process_id is not None:
            self._named[params.process_id] = execution
        try:
            if self._ended:
                execution.terminate()
            job.step_aside()
            execution.wait()
        except InputError as error:
            raise _not_spawned(error) from None
        finally:
            execution.close()
            self._running.discard(execution)
            if params.process_id is not None:
                del self._named[params.process_id]
        return _result(execution)

    def write(self, params: WriteParams, _: Job) -> Empty:
        if params.delta_base64 is None and not params.close_stdin:
            raise WireError("command/exec/write requires deltaBase64 or closeStdin", INVALID_PARAMS)
        try:
            data = binascii.a2b_base64(params.delta_base64 or "", strict_mode=True)
        except ValueError as error:
            raise WireError(f"invalid deltaBase64: {error}", INVALID_PARAMS) from None
        execution = self._find(params.process_id)
        if not execution.command.keep_stdin_open:
            raise WireError("stdin streaming is not enabled for this command/exec")
        try:
            execution.write(data, close=params.close_stdin)
        except BrokenPipeError as error:
            if data:
                raise WireError(str(error)) from None
        return Empty()

    def resize(self, params: ResizeParams, _: Job) -> Empty:
        _check_size(params.size)
        execution = self._find(params.process_id)
        if not execution.command.terminal:
            raise WireError("only a command/exec with `tty` can be resized")
        execution.resize(params.size.rows, params.size.cols)
        return Empty()

    def terminate(self, params: TerminateParams, _: Job) -> Empty:
        self._find(params.process_id).terminate()
        return Empty()

    def end_all(self) -> None:
        self._ended = True
        for execution in self._running.copy():
            execution.terminate()

    def _find(self, process_id: str) -> Execution:
        if (execution := self._named.get(process_id)) is None:
            raise WireError(f"no active command/exec for process id {process_id!r}")
        return execution

    def _start(self, params: ExecParams) -> Execution:
        cwd = self._session.turn.cwd
        cwd = os.path.join(cwd, params.cwd) if params.cwd else cwd
        if params.cwd and not os.path.isdir(cwd):
            raise _not_spawned(f"{cwd!r} is not a folder")
        cap = DEFAULT_OUTPUT_CAP if params.output_bytes_cap is None else params.output_bytes_cap
        limit = None if params.disable_output_cap else cap
        timeout = self._timeout if params.timeout_ms is None else params.timeout_ms / 1000
        streams = params.tty or params.stream_stdout_stderr
        size = params.size or Size(24, 80)
        command = Command(
            params.command,
            cwd,
            params.env or {},
            keep_stdin_open=params.tty or params.stream_stdin,
            timeout=None if params.disable_timeout else timeout,
            output_cap=0 if streams else limit,
            keep_tail=False,
            terminal=Terminal(size.rows, size.cols) if params.tty else None,
        )
        on_output = self._deltas(params.process_id or "", limit, command.timeout) if streams else None
        try:
            return self._session.start_command(command, on_output=on_output, **self._overrides(params, cwd))
        except (ConfigError, InputError) as error:  # A bad policy, or a `forbidden` rule.
            raise WireError(str(error)) from None

    def _overrides(self, params: ExecParams, cwd: str) -> dict[str, Any]:
        permissions = profile_of(params.sandbox_policy) if params.sandbox_policy else params.permission_profile
        return {"cwd": None if cwd == self._session.turn.cwd else cwd, "permissions": permissions}

    def _deltas(self, process_id: str, cap: int | None, timeout: float | None) -> Callable[[str, bytes], None]:
        """Passes on the first bytes of each stream."""
        rooms = dict.fromkeys(("stdout", "stderr"), cap)
        deadline = monotonic() + (TIMEOUT_MAX / 2 if timeout is None else min(timeout, TIMEOUT_MAX / 2))

        def pass_on(stream: str, data: bytes) -> None:
            if stream not in rooms:
                return
            room = rooms[stream]
            if reached := room is not None and len(data) >= room:
                del rooms[stream]
            elif room is not None:
                rooms[stream] = room - len(data)
            # This is the thread that enforces the timeout, so it must not wait for the client beyond that.
            if not self._outbox.has_room_for_output(deadline - monotonic()) and (late := self._named.get(process_id)):
                late.terminate("timeout")
            name = cast("Literal['stdout', 'stderr']", stream)
            self._outbox.notify("command/exec/outputDelta", ExecOutputDelta(process_id, name, data[:room], reached))

        return pass_on


def _check(params: ExecParams) -> None:
    if not params.command:
        raise WireError("command must not be empty")
    if params.sandbox_policy and params.permission_profile is not None:
        raise WireError("`permissionProfile` cannot be combined with `sandboxPolicy`")
    if params.size and not params.tty:
        raise WireError("command/exec size requires tty: true", INVALID_PARAMS)
    if params.disable_output_cap and params.output_bytes_cap is not None:
        raise WireError("command/exec cannot set both outputBytesCap and disableOutputCap", INVALID_PARAMS)
    if params.disable_timeout and params.timeout_ms is not None:
        raise WireError("command/exec cannot set both timeoutMs and disableTimeout", INVALID_PARAMS)
    if (params.timeout_ms or 0) < 0:
        raise WireError(f"command/exec timeoutMs must be non-negative, got {params.timeout_ms}", INVALID_PARAMS)
    if params.size:
        _check_size(params.size)
    if params.process_id is None and (params.tty or params.stream_stdin or params.stream_stdout_stderr):
        raise WireError("command/exec tty or streaming requires a client-supplied processId")
    _check_system_text(params.command, params.env or {})


def _check_system_text(argv: list[str], env: dict[str, str | None]) -> None:
    if any("\0" in text for text in (*argv, *env, *filter(None, env.values()))):
        raise _not_spawned("an argument or variable holds a NUL character")
    for name in env:
        if not name or "=" in name:
            raise WireError(f"{name!r} cannot be the name of a variable", INVALID_PARAMS)


def _check_size(size: Size) -> None:
    if not (size.rows and size.cols):
        raise WireError("command/exec size rows and cols must be greater than 0", INVALID_PARAMS)


def _not_spawned(cause: object) -> WireError:
    return WireError(f"failed to spawn command: {cause}", INTERNAL_ERROR)


def _result(execution: Execution) -> ExecResult:
    output = execution.take_output()
    stdout, stderr = output.stdout.decode(errors="replace"), output.stderr.decode(errors="replace")
    exit_code = output.exit_code
    if execution.ended_by == "timeout":
        exit_code = TIMED_OUT
    elif execution.ended_by and execution.command.terminal:
        exit_code = TERMINATED_ON_A_TERMINAL
    elif execution.not_started:
        if execution.process.survey is None:
            raise _not_spawned(f"{execution.command.argv[0]!r} is not a program that can be run")
        exit_code = NOT_STARTED_IN_A_SANDBOX
    assert exit_code is not None
    return ExecResult(exit_code, stdout, stderr)
