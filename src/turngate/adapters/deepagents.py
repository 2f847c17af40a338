"""A sandbox back end for Deep Agents."""

import errno
import os
from base64 import b64encode
from collections.abc import Collection
from threading import Lock
from typing import Any

from deepagents.backends.protocol import (
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileData,
    FileDownloadResponse,
    FileUploadResponse,
    GlobResult,
    GrepResult,
    LsResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)
from deepagents.backends.sandbox import MAX_BINARY_BYTES, BaseSandbox
from deepagents.backends.utils import perform_string_replacement, slice_read_response
from langchain_core.tools import BaseTool, StructuredTool

from turngate import Result
from turngate.adapters import _files
from turngate.adapters._langgraph import InterruptingCalls
from turngate.adapters._results import error_output, exit_code, on_own_lines, succeeded
from turngate.adapters._tools import AnySession, Spec, specs

_FRAMEWORK_FOLDERS = ("/large_tool_results/", "/conversation_history/", "/blobs/")
_ERROR_CODES = {errno.ENOENT: "file_not_found", errno.EACCES: "permission_denied", errno.EISDIR: "is_directory"}


class TurngateSandbox(SandboxBackendProtocol):
    """Questions are interrupts in a graph that has a checkpointer, unless `ask_framework` is false.

    Otherwise the session's approver is asked.
    """

    def __init__(self, session: AnySession, *, ask_framework: bool = True) -> None:
        self.session = session
        self._calls = InterruptingCalls(session, ask_framework)
        self._searches = _Searches(self._calls)
        self._editing = Lock()

    @property
    def id(self) -> str:
        return self.session.id

    def tools(self, names: Collection[str] = ("apply_patch",)) -> list[BaseTool]:
        """Tools of the session that Deep Agents has no twin of, for `create_deep_agent(tools=...)`."""
        return [self._tool(spec) for spec in specs(self.session, names)]

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return _response(self._calls.call("shell", _shell_input(command, timeout)))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return _response(await self._calls.call_awaited("shell", _shell_input(command, timeout)))

    def ls(self, path: str) -> LsResult:
        try:
            entries = self._perform(_files.list_folder(_placed(path)))
        except OSError as error:
            return LsResult(error=_explained(path, error))
        return LsResult(entries=[{"path": entry.path, "is_dir": entry.is_dir} for entry in entries])

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        try:
            content = self._perform(_files.read(_placed(file_path)))
            text = content.decode()
        except OSError as error:
            return ReadResult(error=_explained(file_path, error))
        except UnicodeDecodeError:
            return _binary(file_path, content)
        if text.startswith("%PDF-"):
            return _binary(file_path, content)
        page = slice_read_response(FileData(content=text, encoding="utf-8"), offset, limit)
        if page.file_data:
            page.file_data["content"] = page.file_data["content"].removesuffix("\n")
        return page

    def write(self, file_path: str, content: str) -> WriteResult:
        try:
            self._perform(_files.write(_placed(file_path), content))
        except OSError as error:
            return WriteResult(error=_explained(file_path, error))
        return WriteResult(path=file_path)

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        try:
            # Subagents can edit one file at once, and each must see the edit before.
            with self._editing:
                text = self._perform(_files.read(_placed(file_path))).decode()
                if old_string and not replace_all and text.count(old_string) > 1:
                    return EditResult(error="Error: the string appears multiple times; add context or set replace_all")
                edited = perform_string_replacement(text, old_string, new_string, replace_all)
                if isinstance(edited, str):
                    return EditResult(error=edited)
                self._perform(_files.write(_placed(file_path), edited[0]))
        except (OSError, UnicodeDecodeError) as error:
            return EditResult(error=_explained(file_path, error))
        return EditResult(path=file_path, occurrences=edited[1])

    def delete(self, file_path: str) -> DeleteResult:
        try:
            self._perform(_files.remove(_placed(file_path), self.session.turn.cwd))
        except (OSError, ValueError) as error:
            return DeleteResult(error=_explained(file_path, error))
        return DeleteResult(path=file_path)

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        return self._searches.glob(pattern, self._search_root(path))

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
        ignore_case: bool = False,
    ) -> GrepResult:
        root = self._search_root(path)
        return self._searches.grep(pattern, root, glob, max_count=max_count, ignore_case=ignore_case)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [
            FileUploadResponse(path, self._transfer(path, _files.write(_placed(path), data))[1]) for path, data in files
        ]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [FileDownloadResponse(path, *self._transfer(path, _files.read(_placed(path)))) for path in paths]

    def _tool(self, spec: Spec) -> BaseTool:
        def invoke(**input: Any) -> str:
            return self._calls.call(spec.name, input).model_output

        return StructuredTool(name=spec.name, description=spec.description, args_schema=spec.input_schema, func=invoke)

    def _search_root(self, path: str | None) -> str:
        return os.path.join(self.session.turn.cwd, _placed(path)) if path else self.session.turn.cwd

    def _transfer[T](self, path: str, operation: _files.Operation[T]) -> tuple[T | None, str | None]:
        if not os.path.isabs(path):
            return None, "invalid_path"
        try:
            return self._perform(operation), None
        except OSError as error:
            return None, _ERROR_CODES.get(error.errno or 0, error.strerror)

    def _perform[T](self, operation: _files.Operation[T]) -> T:
        return _files.perform(operation, self._calls.call)


class _Searches(BaseSandbox):
    """The framework's own `glob` and `grep` scripts, whose output it parses, so no note may be added to it."""

    id = "searches"
    upload_files = SandboxBackendProtocol.upload_files
    download_files = SandboxBackendProtocol.download_files

    def __init__(self, calls: InterruptingCalls) -> None:
        self._calls = calls

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        # The scripts are `python3 -c`, which would import a `json.py` of the workspace.
        result = self._calls.call("shell", {"command": command, "workdir": "/"})
        return ExecuteResponse(result.stdout, 0, result.truncated) if succeeded(result) else _response(result)


def _placed(path: str) -> str:
    """The framework puts long results aside in folders at the root. They go to the session's own /tmp."""
    return f"/tmp{path}" if f"{path}/".startswith(_FRAMEWORK_FOLDERS) else path


def _shell_input(command: str, timeout: int | None) -> dict[str, Any]:
    return {"command": command, "timeout_ms": timeout * 1000} if timeout else {"command": command}


def _response(result: Result) -> ExecuteResponse:
    return ExecuteResponse(on_own_lines(result.stdout, error_output(result)), exit_code(result), result.truncated)


def _binary(path: str, content: bytes) -> ReadResult:
    if len(content) > MAX_BINARY_BYTES:
        return ReadResult(error=f"File '{path}': Binary file exceeds maximum preview size of {MAX_BINARY_BYTES} bytes")
    return ReadResult(file_data=FileData(content=b64encode(content).decode(), encoding="base64"))


def _explained(path: str, error: Exception) -> str:
    why = "not found" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", None) or error
    return f"Error: '{path}': {why}"
