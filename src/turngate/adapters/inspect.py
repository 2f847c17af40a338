"""A sandbox provider for Inspect: `Task(sandbox="turngate")`. Each sample gets a folder and a session of its own."""

import asyncio
import errno
import os
import pwd
import shutil
import sys
import tempfile
from contextlib import suppress
from itertools import zip_longest
from typing import Any, Literal, overload

from acp.schema import ElicitationSchema
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUserUnsupportedError,
    request_input,
    sandboxenv,
)
from pydantic import BaseModel, ConfigDict, Field
from rich.markup import escape

from turngate import (
    ApprovalRequest,
    Approver,
    AsyncSession,
    ConfigError,
    Decision,
    Session,
    ShellTool,
    clear_caches,
    describe_decision,
    describe_request,
)
from turngate.adapters import _files
from turngate.adapters._results import error_output, exit_code, notice

_HELPER_FOLDER = ".da7be258e003d428"
"""How the name of the folder starts that Inspect installs its helper in."""


class TurngateConfig(BaseModel):
    """Any other field is an option of `Session`."""

    model_config = ConfigDict(extra="allow", frozen=True)

    approver: Approver | None = Field(default=None, exclude=True)
    ask_framework: bool | None = None
    """Whether questions go to Inspect's own prompt. By default they do if there is a terminal and no approver."""

    def __hash__(self) -> int:
        # Inspect groups samples by their configuration, and options can be lists.
        return hash(tuple(sorted(self.model_extra or ())))


@sandboxenv(name="turngate")
class TurngateSandboxEnvironment(SandboxEnvironment):
    def __init__(self, config: TurngateConfig | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]
        config = config or TurngateConfig()
        options = config.model_extra or {}
        if "cwd" in options:
            raise ConfigError("each sample runs in a new folder, so there is no `cwd`; use its `files`, or `add_dirs`")
        asks = config.ask_framework
        if asks is None:
            asks = config.approver is None and sys.stdin is not None and sys.stdin.isatty()
        self.folder = os.path.realpath(tempfile.mkdtemp(prefix="turngate-sample-"))
        try:
            self.session = AsyncSession(self.folder, approver=_ask if asks else config.approver, **options)
        except BaseException:
            os.rmdir(self.folder)
            raise
        if not asks and config.approver is None:
            _stop_asking(self.session.blocking(), options)
        self.session.register_tool(ShellTool(output_cap=SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE), replace=True)

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return TurngateConfig(**config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        if isinstance(config, str):
            config = TurngateConfig.model_validate({"config": config})
        if config is not None and not isinstance(config, TurngateConfig):
            raise ConfigError(f"the sandbox takes a TurngateConfig or a configuration file's path, not {config!r}")
        return {"default": cls(config)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await asyncio.shield(asyncio.to_thread(environment.as_type(cls)._discard))

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        _check_user(user)
        command = _command(cmd)
        given = {"stdin": input, "workdir": cwd, "env": env, "timeout_ms": timeout and timeout * 1000}
        result = await self.session.call("shell", {"command": command, **{k: v for k, v in given.items() if v}})
        if result.status == "timed_out":
            raise SandboxTimeoutError(notice(result), result.stdout + result.stderr, reason="command")
        code = exit_code(result)
        if code == 126 and result.stderr == f"{cmd[0]}: {os.strerror(errno.EACCES)}\n":
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), cmd[0])
        return ExecResult(code == 0, code, result.stdout, error_output(result))

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        _check_user(user)
        await _files.perform_awaited(_files.write(file, contents), self.session.call)

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        _check_user(user)
        reading = _files.read(file, SandboxEnvironmentLimits.MAX_READ_FILE_SIZE)
        try:
            content = await _files.perform_awaited(reading, self.session.call)
        except OSError as error:
            if error.errno == errno.EFBIG:
                raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None) from None
            raise
        return content.decode() if text else content

    def default_polling_interval(self) -> float:
        return 0.2

    def _discard(self) -> None:
        self.session.blocking().close()
        clear_caches(self.folder)
        # Commands leave folders without write permission. Nothing runs any more that could swap one for a link.
        os.chmod(self.folder, 0o700)
        for parent, names, _ in os.walk(self.folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
        shutil.rmtree(self.folder)


def _stop_asking(session: Session, options: dict[str, Any]) -> None:
    """With nobody to ask, `never` refuses all that the default policy would, but for `rm -f` inside the sandbox."""
    usual = session.explain(["true"])
    others_may_answer = usual.hooks or options.get("hooks") or session.turn.reviewer == "auto_review"
    if usual.source == "default" and not others_may_answer:
        with suppress(ConfigError):  # The administrator's requirements may rule it out.
            session.start_turn(approval="never")


async def _ask(request: ApprovalRequest) -> Any:
    offered = [decision for decision in request.available_decisions if decision != Decision.DEFER]
    choices = [{"const": choice.value, "title": escape(describe_decision(request, choice))} for choice in offered]
    field = {"type": "string", "title": "Answer", "oneOf": choices}
    schema = ElicitationSchema.model_validate({"properties": {"decision": field}, "required": ["decision"]})
    # Inspect's console reads markup in the message, with which a command could hide a part of itself.
    answer = await request_input(message=escape(describe_request(request)), schema=schema)
    if answer.outcome == "accepted":
        return (answer.content or {}).get("decision")
    return Decision.CANCEL if answer.outcome == "cancelled" else Decision.DECLINE


def _command(argv: list[str]) -> str | list[str]:
    # This is how Inspect's own tools send a script. A login profile would bring back the secrets that were removed.
    if len(argv) == 4 and argv[:3] == ["bash", "--login", "-c"]:
        return argv[3]
    # The helper behind `text_editor` and `bash_session` would be installed in the host's /var/tmp, for all samples to
    # share. It goes to the session's own /tmp instead. Inspect names it by its path, or by its parent and its name.
    return [
        "/tmp"
        if word == "/var/tmp" and following.startswith(_HELPER_FOLDER)
        else word.replace(f"/var/tmp/{_HELPER_FOLDER}", f"/tmp/{_HELPER_FOLDER}")
        for word, following in zip_longest(argv, argv[1:], fillvalue="")
    ]


def _check_user(user: str | None) -> None:
    """Even where the host process is root, a command has none of root's powers."""
    if user is None:
        return
    try:
        uid = int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid
    except KeyError:
        uid = None
    if uid == 0 or uid != os.geteuid():
        raise SandboxUserUnsupportedError(f"turngate runs commands as the current user, unprivileged, not as {user!r}")
