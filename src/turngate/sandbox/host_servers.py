"""Whether something on the host would have taken a connection, found out without troubling it."""

import errno
import socket
import sys
from collections.abc import Iterator

from turngate.policy import operations


def is_listening(path: str) -> bool:
    """Connecting with the wrong type tells a live socket from a stale file, and its server sees nothing."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect(path)
        except ConnectionRefusedError, PermissionError, FileNotFoundError:
            return False
        except OSError:
            pass
    return True


def could_connect(operation: str, target: str) -> bool:
    """A remote address cannot be tried. A loopback port can be looked up."""
    host, _, port = target.rpartition(":")
    if not (host.startswith("127.") or host == "[::1]"):
        return True
    if sys.platform != "linux":
        return _is_port_taken(operation, host.strip("[]"), int(port))
    own = socket.inet_pton(socket.AF_INET6, "::1") if host == "[::1]" else socket.inet_aton(host)
    reaching = {own, bytes(16), *([] if host == "[::1]" else [bytes(4), bytes(10) + b"\xff\xff" + own])}
    return any(address in reaching for address in _bound_addresses(operation, int(port)))


def _is_port_taken(operation: str, address: str, port: int) -> bool:
    kind = socket.SOCK_STREAM if operation == operations.TCP else socket.SOCK_DGRAM
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind) as probe:
            probe.bind((address, port))
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def _bound_addresses(protocol: str, port: int) -> Iterator[bytes]:
    for table in (f"/proc/net/{protocol}", f"/proc/net/{protocol}6"):
        try:
            with open(table) as file:
                rows = [line.split() for line in file if f":{port:04X} " in line]
        except OSError:
            continue
        for row in rows:
            address, _, bound = row[1].partition(":")
            if int(bound, 16) == port and row[3] in ("0A", "07"):  # Listening, or an unconnected datagram socket.
                words = (address[start : start + 8] for start in range(0, len(address), 8))
                yield b"".join(int(word, 16).to_bytes(4, sys.byteorder) for word in words)
