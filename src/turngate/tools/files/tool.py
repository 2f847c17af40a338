"""`read_file` and `write_file` as a session lists them. What does the work is imported on the first call."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from turngate.errors import InputError, choose_from
from turngate.gate.call import Call
from turngate.gate.inputs import check_keys, object_schema, optional, with_updates
from turngate.gate.tool import Action, Tool

_ENCODINGS = ("utf-8", "base64")
_COMMON = {
    "path": {"type": "string", "description": "Absolute, or relative to the working folder."},
    "encoding": {"type": "string", "enum": list(_ENCODINGS), "description": "base64 for binary. Defaults to utf-8."},
}
_READ = {**_COMMON, "max_bytes": {"type": "integer", "description": "Fail if the file is larger than this."}}
_WRITE = {**_COMMON, "content": {"type": "string", "description": "All that the file is to hold."}}


def chosen_encoding(input: Mapping[str, Any]) -> str:
    if (encoding := optional(input, "encoding", str) or "utf-8") not in _ENCODINGS:
        raise InputError(choose_from("encoding", encoding, _ENCODINGS))
    return encoding


class UsesWorker(Tool):
    def close(self) -> None:
        if link := sys.modules.get("turngate.tools.files.link"):
            link.end_workers_of_closed_sessions()


class _FileTool(UsesWorker):
    def hook_payload(self, input: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        """`file_path` is where hooks written for Claude Code look."""
        payload = dict(input)
        if isinstance(path := payload.get("path"), str | os.PathLike):
            payload["path"] = payload["file_path"] = os.fspath(path)
        if isinstance(content := payload.get("content"), bytes | bytearray | memoryview):
            from binascii import b2a_base64

            try:
                payload.update(content=str(content, "utf-8"), encoding="utf-8")
            except UnicodeDecodeError:
                payload.update(content=b2a_base64(content, newline=False).decode(), encoding="base64")
        return self.name, payload

    def rewritten(self, input: Mapping[str, Any], updated: Mapping[str, Any]) -> Mapping[str, Any]:
        merged = with_updates(input, updated, self.input_schema["properties"])
        if "file_path" in updated and updated["file_path"] != str(input.get("path")):
            merged["path"] = updated["file_path"]
        return merged


class ReadFileTool(_FileTool):
    name = "read_file"
    description = "Return the content of one file, as the sandbox sees it."
    input_schema = object_schema(_READ, "path")

    def prepare(self, input: Mapping[str, Any], call: Call) -> Action:
        from turngate.tools.files.read import ReadAction

        check_keys(input, _READ)
        return ReadAction(input, call)


class WriteFileTool(_FileTool):
    name = "write_file"
    description = "Create a file, with its folders, or replace all that it holds. To change a part, use apply_patch."
    input_schema = object_schema(_WRITE, "path", "content")

    def prepare(self, input: Mapping[str, Any], call: Call) -> Action:
        from turngate.tools.files.write import WriteAction

        check_keys(input, _WRITE)
        return WriteAction(input, call)
