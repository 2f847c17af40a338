"""From the client's bytes to messages. A line that cannot be read costs only itself."""

from codecs import BOM_UTF8
from typing import BinaryIO, NamedTuple

import msgspec

from turngate.json_size import TOO_MANY_VALUES, has_too_many_values, size_of
from turngate.server.errors import INVALID_REQUEST, PARSE_ERROR
from turngate.server.limits import LINE_BYTES
from turngate.server.protocol.common import RequestId

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_SEARCHED_FOR_AN_ID = 4096


class Envelope(msgspec.Struct):
    """A request has a method and an id, a notification only a method, and a reply only an id."""

    id: RequestId | None = None
    method: str | None = None
    params: msgspec.Raw = msgspec.Raw()
    result: msgspec.Raw = msgspec.Raw()
    error: msgspec.Raw = msgspec.Raw()


class BadLine(NamedTuple):
    fault: str
    code: int
    head: Envelope
    """What could be read in front of the payload, so that nobody waits for ever on this line."""


_decode = msgspec.json.Decoder(Envelope).decode


def read_message(stream: BinaryIO) -> tuple[Envelope | BadLine, int] | None:
    """With its size, as the limits count it. None at the end of the stream."""
    while line := stream.readline(LINE_BYTES + 1):
        if len(line) > LINE_BYTES and not line.endswith(b"\n"):
            head = _head(line)
            while line and not line.endswith(b"\n"):
                line = stream.readline(1 << 20)
            return BadLine(f"the line is longer than {LINE_BYTES >> 20} MiB", INVALID_REQUEST, head), 0
        # Some runtimes open their output with a byte order mark.
        if (line := line.removeprefix(BOM_UTF8)) and not line.isspace():
            return parse(line), size_of(line)
    return None


def parse(line: bytes) -> Envelope | BadLine:
    if has_too_many_values(line):
        return BadLine(TOO_MANY_VALUES, INVALID_REQUEST, _head(line))
    try:
        return _decode(line)
    except UNREADABLE as error:
        return BadLine(f"the line is not a JSON-RPC message in UTF-8: {describe(error)}", PARSE_ERROR, _head(line))


def describe(error: Exception) -> str:
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:1000]


def _head(line: bytes) -> Envelope:
    for member in (b'"params"', b'"result"', b'"error"'):
        before, found, _ = line[:_SEARCHED_FOR_AN_ID].partition(member)
        try:
            if found:
                return _decode(before + member + b":null}")
        except UNREADABLE:
            continue
    return Envelope()
