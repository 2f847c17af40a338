"""The worker's loop, started as a `Command.python_file`. Each message is marshalled, and follows its length.

The first message holds the code of the other modules, as turngate's own files may be out of the sandbox's sight.
"""

import marshal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, BinaryIO

HEADER = 8


def framed(message: Any) -> bytes:
    body = marshal.dumps(message)
    return len(body).to_bytes(HEADER) + body


def messages(source: BinaryIO) -> Iterator[Any]:
    while header := source.read(HEADER):
        yield marshal.loads(source.read(int.from_bytes(header)))


def install(modules: list[tuple[str, Any]]) -> None:
    for name, code in modules:
        sys.modules[name] = module = type(sys)(name)
        exec(code, vars(module))


def serve(requests: Iterator[Any], sink: BinaryIO) -> None:
    from turngate.tools.files.worker.looking import look
    from turngate.tools.files.worker.transaction import commit

    cargo = bytearray()
    for job, *arguments in requests:
        if job == "look":
            sink.writelines(map(framed, look(*arguments)))
        elif job == "load":
            cargo += arguments[0]
            sink.write(framed(None))
        else:
            cargo += arguments[0]
            sink.write(framed(commit(memoryview(cargo), *arguments[1:])))
            cargo = bytearray()
        sink.flush()


if __name__ == "__main__":
    with open(0, "rb") as source, open(1, "wb", buffering=1 << 16) as sink:
        requests = messages(source)
        install(next(requests))
        serve(requests, sink)
