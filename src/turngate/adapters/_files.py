"""File operations as tool calls, so that they meet the same hooks, policy and sandbox as commands.

Each yields a tool and its input, and is sent the result. Failures are the built-in `OSError`s.
"""

import errno
import os
from base64 import b64decode
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from turngate import Result
from turngate.adapters._results import error_output, succeeded
from turngate.adapters._steps import Steps, run, run_awaited

type Operation[T] = Steps[tuple[str, dict[str, Any]], Result, T]

MOST_BYTES_READ = 100 << 20
_ERRNO_BY_MESSAGE = {os.strerror(number): number for number in errno.errorcode}
_ERRNO_BY_STATUS = {"failed": errno.EIO, "timed_out": errno.ETIMEDOUT, "cancelled": errno.ECANCELED}


class Entry(NamedTuple):
    path: str
    is_dir: bool
    size: int | None


def perform[T](operation: Operation[T], call: Callable[[str, dict[str, Any]], Result]) -> T:
    return run(operation, lambda step: call(*step))


async def perform_awaited[T](operation: Operation[T], call: Callable[[str, dict[str, Any]], Awaitable[Result]]) -> T:
    return await run_awaited(operation, lambda step: call(*step))


def read(path: str, max_bytes: int = MOST_BYTES_READ) -> Operation[bytes]:
    # As text where it is text, because a hook that looks for secrets would see none in base64.
    result = yield "read_file", {"path": path, "max_bytes": max_bytes}
    is_binary = result.data.get("errno") == "EILSEQ"
    if is_binary:
        result = yield "read_file", {"path": path, "max_bytes": max_bytes, "encoding": "base64"}
    content = _output(result, path)
    return b64decode(content) if is_binary else content.encode()


def write(path: str, content: str | bytes) -> Operation[None]:
    if not succeeded(result := (yield "write_file", {"path": path, "content": content})):
        raise _error(result, path)


def stat(path: str) -> Operation[Entry]:
    kind, size = (yield from _run(path, "stat", "-L", "-c", "%F:%s", "--", path)).split(":")
    return Entry(path, kind == "directory", int(size) if kind.startswith("regular") else None)


def list_folder(path: str) -> Operation[list[Entry]]:
    # The closing slash makes a file an error, and the `./` keeps a name from being read as an option.
    folder = os.path.join(".", path, "")
    arguments = ("-mindepth", "1", "-maxdepth", "1", "-printf", r"%y%Y/%s/%f\0")
    rows = [row.split("/") for row in (yield from _run(path, "find", folder, *arguments)).split("\0") if row]
    return sorted(
        Entry(os.path.join(path, name), kinds[1] == "d", int(size) if kinds[0] == "f" else None)
        for kinds, size, name in rows
    )


def real_path(path: str) -> Operation[str]:
    return (yield from _run(path, "realpath", "-m", "--", path)).removesuffix("\n")


def make_folder(path: str) -> Operation[None]:
    yield from _run(path, "mkdir", "-p", "--", path)


def remove(path: str, working_folder: str) -> Operation[None]:
    parent, name = os.path.split(path.rstrip("/") or "/")
    target = os.path.normpath(os.path.join((yield from real_path(parent or ".")), name))
    if os.path.commonpath([target, working_folder]) == target:
        raise ValueError(f"cannot remove {path}, which holds the working folder")
    yield from _run(path, "rm", "-r", "--", target)


def move(source: str, target: str) -> Operation[None]:
    yield from make_folder(os.path.dirname(target))
    yield from _run(source, "mv", "-T", "--", source, target)


def copy(source: str, target: str) -> Operation[None]:
    yield from make_folder(os.path.dirname(target))
    yield from _run(source, "cp", "-RT", "--remove-destination", "--", source, target)


def _run(path: str, *argv: str) -> Operation[str]:
    # The locale fixes the words that `_error` looks for.
    result = yield "shell", {"command": list(argv), "env": {"LC_ALL": "C"}}
    if result.truncated:
        raise OSError(errno.EFBIG, f"`{argv[0]}` printed more than the output cap", path)
    return _output(result, path)


def _output(result: Result, path: str) -> str:
    if result.replacement is not None:
        # Passed off as the file's content, the hook's text could be written back over it.
        raise PermissionError(errno.EACCES, f"a hook withheld it: {result.replacement}", path)
    if not succeeded(result):
        raise _error(result, path)
    return result.stdout


def _error(result: Result, path: str) -> OSError:
    if result.status in ("denied", "declined", "forbidden", "pending"):
        number = errno.EACCES
    elif "errno" in result.data:
        number = getattr(errno, result.data["errno"])
    else:
        last_words = result.stderr.rstrip().rpartition(": ")[2]
        number = _ERRNO_BY_STATUS.get(result.status) or _ERRNO_BY_MESSAGE.get(last_words, errno.EIO)
    return OSError(number, error_output(result).strip() or os.strerror(number), path)
