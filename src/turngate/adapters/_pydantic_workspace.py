"""A Pydantic AI workspace back end. It is not told which tool call it serves, so the session's approver is asked."""

import errno
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)
from pydantic_ai.workspaces.protocol import validate_timeout

from turngate import AsyncSession, Result, ShellTool
from turngate.adapters import _files
from turngate.adapters._results import LARGE_OUTPUT_CAP, error_output, exit_code, notice


class TurngateWorkspace:
    """`options` are those of `Session`. As the framework requires, nothing is opened before the first operation."""

    def __init__(self, working_dir: str | os.PathLike[str], **options: Any) -> None:
        self._folder = os.path.abspath(os.path.expanduser(working_dir))
        self._options = options
        self._session: AsyncSession | None = None
        self._closed = False

    @property
    def ref(self) -> WorkspaceRef | None:
        return WorkspaceRef(provider="turngate", id=self._folder) if self._session else None

    @property
    def session(self) -> AsyncSession:
        self._check_available()
        if self._session is None:
            self._folder = os.path.realpath(self._folder)
            self._session = AsyncSession(self._folder, **self._options)
            self._session.register_tool(ShellTool(output_cap=LARGE_OUTPUT_CAP), replace=True)
        return self._session

    async def working_dir(self) -> str:
        return self.session.turn.cwd

    async def run(
        self,
        command: str | Sequence[str],
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        return await self.run_in_directory(command, cwd="", shell=shell, env=env, timeout=timeout)

    async def run_in_directory(
        self,
        command: str | Sequence[str],
        *,
        cwd: str,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if isinstance(command, str) != shell:
            raise TypeError("a script needs shell=True, and a list of arguments shell=False")
        validate_timeout(timeout)
        input = {"command": command, "workdir": cwd, "env": env, "timeout_ms": timeout and timeout * 1000}
        result = await self._call("shell", {name: value for name, value in input.items() if value})
        if result.status == "timed_out":
            raise WorkspaceTimeoutError(notice(result), stdout=result.stdout, stderr=result.stderr)
        if result.truncated:
            message = f"the command printed more than {LARGE_OUTPUT_CAP >> 20} MiB"
            raise WorkspaceOutputLimitError(message, limit=LARGE_OUTPUT_CAP, stdout=result.stdout, stderr=result.stderr)
        return CommandResult(exit_code=exit_code(result), stdout=result.stdout, stderr=error_output(result))

    async def read_bytes(self, path: str) -> bytes:
        return await self._perform(_files.read(path))

    async def write_bytes(self, path: str, data: bytes) -> None:
        await self._perform(_files.write(path, data))

    async def stat(self, path: str) -> FileEntry:
        return _file_entry(await self._perform(_files.stat(path)))

    async def list_dir(self, path: str) -> list[FileEntry]:
        return [_file_entry(entry) for entry in await self._perform(_files.list_folder(path))]

    async def exists(self, path: str) -> bool:
        try:
            await self.stat(path)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return False
            raise  # Being kept from looking is not the same as nothing being there.
        return True

    async def realpath(self, path: str) -> str:
        return await self._perform(_files.real_path(path))

    async def make_dir(self, path: str) -> None:
        await self._perform(_files.make_folder(path))

    async def remove(self, path: str) -> None:
        await self._perform(_files.remove(path, await self.working_dir()))

    async def move(self, src: str, dst: str) -> None:
        await self._perform(_files.move(src, dst))

    async def copy(self, src: str, dst: str) -> None:
        await self._perform(_files.copy(src, dst))

    async def aclose(self) -> None:
        """End the session's processes and remove its temporary files. The working folder stays."""
        self._closed = True
        if self._session:
            await self._session.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _perform[T](self, operation: _files.Operation[T]) -> T:
        return await _files.perform_awaited(operation, self._call)

    async def _call(self, tool: str, input: dict[str, Any]) -> Result:
        result = await self.session.call(tool, input)
        self._check_available()
        return result

    def _check_available(self) -> None:
        if self._closed:
            raise WorkspaceUnavailableError("the workspace is closed")
        if not os.path.isdir(self._folder):
            raise WorkspaceUnavailableError(f"the working folder {self._folder} does not exist")


def _file_entry(entry: _files.Entry) -> FileEntry:
    return FileEntry(name=os.path.basename(entry.path), path=entry.path, is_dir=entry.is_dir, size=entry.size)
