"""`command/exec` and the requests that steer its process."""

from typing import Annotated, Literal

from msgspec import Meta

from turngate.server.protocol.common import Count, Message, SandboxPolicy

Cells = Annotated[int, Meta(ge=0, le=65535)]


class Size(Message):
    rows: Cells
    cols: Cells


class ExecParams(Message):
    command: list[str]
    cwd: str | None = None
    env: dict[str, str | None] | None = None
    sandbox_policy: SandboxPolicy | None = None
    permission_profile: str | None = None
    timeout_ms: Annotated[int, Meta(le=(1 << 63) - 1)] | None = None
    disable_timeout: bool = False
    output_bytes_cap: Count | None = None
    disable_output_cap: bool = False
    process_id: str | None = None
    stream_stdin: bool = False
    stream_stdout_stderr: bool = False
    tty: bool = False
    size: Size | None = None


class ExecResult(Message):
    exit_code: int
    stdout: str
    stderr: str


class WriteParams(Message):
    process_id: str
    delta_base64: str | None = None
    close_stdin: bool = False


class ResizeParams(Message):
    process_id: str
    size: Size


class TerminateParams(Message):
    process_id: str


class ExecOutputDelta(Message):
    process_id: str
    stream: Literal["stdout", "stderr"]
    delta_base64: bytes
    cap_reached: bool
