"""SOCKS5 (RFC 1928) with its CONNECT command: as the sandbox's server, and as a client of an upstream proxy."""

import socket
from collections.abc import Callable

from turngate.policy.hosts import is_address, normal_host

VERSION = b"\x05"
SUCCEEDED, FAILED, NOT_ALLOWED, HOST_UNREACHABLE, CONNECTION_REFUSED = 0, 1, 2, 4, 5
COMMAND_NOT_SUPPORTED, ADDRESS_NOT_SUPPORTED = 7, 8

_NO_LOGIN, _PASSWORD, _NO_METHOD = b"\x00", b"\x02", b"\xff"
_CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4

Read = Callable[[int], bytes]
Send = Callable[[bytes], None]


class BadRequest(ConnectionError):
    def __init__(self, problem: str, answer: bytes) -> None:
        super().__init__(problem)
        self.answer = answer


def reply(code: int) -> bytes:
    """The bound address is left as zeros, which tell the sandbox nothing of the host's interfaces."""
    return VERSION + bytes([code, 0, _IPV4]) + bytes(6)


def read_request(read: Read, send: Send) -> tuple[str, int]:
    """Greet a client, and return the host and port that it wants."""
    if _NO_LOGIN not in read(read(2)[1]):
        raise BadRequest("no method in common", VERSION + _NO_METHOD)
    send(VERSION + _NO_LOGIN)
    version, command, _ = read(3)
    host, port = _read_endpoint(read)
    if version != VERSION[0] or command != _CONNECT:
        raise BadRequest("only CONNECT is supported", reply(COMMAND_NOT_SUPPORTED))
    try:
        if port:
            return normal_host(host.decode()), port
    except ValueError:
        pass
    raise BadRequest("not a host and a port", reply(FAILED))


def request_tunnel(read: Read, send: Send, host: str, port: int, login: tuple[bytes, bytes] | None) -> None:
    methods = _NO_LOGIN + _PASSWORD if login else _NO_LOGIN
    send(VERSION + _counted(methods))
    chosen = read(2)
    if login and chosen == VERSION + _PASSWORD:
        send(b"\x01" + _counted(login[0]) + _counted(login[1]))  # RFC 1929
        if read(2)[1] != SUCCEEDED:
            raise ConnectionError("it rejected the login")
    elif chosen != VERSION + _NO_LOGIN:
        raise ConnectionError("it needs a login, or does not speak SOCKS5")
    send(VERSION + bytes([_CONNECT, 0]) + _packed_host(host) + port.to_bytes(2))
    code = read(3)[1]
    if code != SUCCEEDED:
        raise ConnectionError(f"it answered with SOCKS code {code}")
    _read_endpoint(read)


def _read_endpoint(read: Read) -> tuple[bytes, int]:
    kind = read(1)[0]
    if kind == _NAME:
        host = read(read(1)[0])
    elif kind == _IPV4:
        host = socket.inet_ntop(socket.AF_INET, read(4)).encode()
    elif kind == _IPV6:
        host = socket.inet_ntop(socket.AF_INET6, read(16)).encode()
    else:
        raise BadRequest("unknown kind of address", reply(ADDRESS_NOT_SUPPORTED))
    return host, int.from_bytes(read(2))


def _packed_host(host: str) -> bytes:
    if not is_address(host):
        return bytes([_NAME]) + _counted(host.encode())
    kind, family = (_IPV6, socket.AF_INET6) if ":" in host else (_IPV4, socket.AF_INET)
    return bytes([kind]) + socket.inet_pton(family, host)


def _counted(data: bytes) -> bytes:
    if len(data) > 255:
        raise ConnectionError("SOCKS5 cannot carry a user name or password of over 255 bytes")
    return bytes([len(data)]) + data
