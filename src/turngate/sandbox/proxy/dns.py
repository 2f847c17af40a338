"""As much of the DNS message format (RFC 1035, section 4) as answering one question takes."""

import socket
import struct
from typing import NamedTuple

from turngate.policy.hosts import is_address, normal_host

NO_ERROR, FORMAT_ERROR, NO_SUCH_NAME = 0, 1, 3

_HEADER = struct.Struct("!6H")
_IS_RESPONSE, _OPCODE, _RECURSION_DESIRED, _RECURSION_AVAILABLE = 0x8000, 0x7800, 0x0100, 0x0080
_TYPE_A_CLASS_IN = b"\x00\x01\x00\x01"
_NAME_OF_THE_QUESTION = b"\xc0\x0c"
_SECONDS_TO_LIVE = 30


class Query(NamedTuple):
    id: int
    flags: int
    question: bytes
    """As it was sent, to be sent back. Empty when it could not be read."""
    name: str | None
    """None when it is not the name of a host."""

    @property
    def wants_ipv4(self) -> bool:
        return self.question.endswith(_TYPE_A_CLASS_IN)


def read_query(datagram: bytes) -> Query | None:
    """None for what deserves no reply at all."""
    if len(datagram) < _HEADER.size:
        return None
    id_, flags, questions, *_ = _HEADER.unpack_from(datagram)
    if flags & _IS_RESPONSE:
        return None
    labels = []
    at = _HEADER.size
    while at < min(len(datagram), _HEADER.size + 255) and 0 < datagram[at] < 64:
        labels.append(datagram[at + 1 : at + 1 + datagram[at]])
        at += 1 + datagram[at]
    end = at + 1 + len(_TYPE_A_CLASS_IN)
    if questions != 1 or flags & _OPCODE or end > len(datagram) or datagram[at] != 0:
        return Query(id_, flags, b"", None)
    return Query(id_, flags, datagram[_HEADER.size : end], _host_name(labels))


def reply(query: Query, code: int, address: str | None = None) -> bytes:
    flags = _IS_RESPONSE | _RECURSION_AVAILABLE | query.flags & (_OPCODE | _RECURSION_DESIRED) | code
    message = _HEADER.pack(query.id, flags, bool(query.question), address is not None, 0, 0) + query.question
    if address is None:
        return message
    record = _NAME_OF_THE_QUESTION + _TYPE_A_CLASS_IN + struct.pack("!IH", _SECONDS_TO_LIVE, 4)
    return message + record + socket.inet_aton(address)


def _host_name(labels: list[bytes]) -> str | None:
    if any(b"." in label for label in labels):
        return None
    try:
        name = normal_host(b".".join(labels).decode("ascii"))
    except ValueError:
        return None
    return None if is_address(name) else name
