"""Asks the kernel which sockets belong to the session's network namespace."""

from __future__ import annotations

import os
from _socket import AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, IPPROTO_TCP, SOCK_RAW, socket
from _struct import pack, unpack_from

_SOCK_DIAG, _BY_FAMILY, _DUMP_REQUEST = 4, 20, 0x301
_LISTENING, _ANY_STATE = 1 << 10, 0xFFFFFFFF
_SHOW_FILE, _FILE_ATTRIBUTE = 2, 1


def is_own_unix_socket(descriptor: int) -> bool:
    """Whether an open socket file was bound by a process of this network namespace."""
    with open(f"/proc/self/fdinfo/{descriptor}") as file:
        facts = dict(line.split(":", 1) for line in file)
    # The kernel reports the file system's own device number, which on btrfs and overlays `stat` does not.
    with open("/proc/self/mountinfo", "rb") as file:
        device = next((row[2] for line in file if int((row := line.split())[0]) == int(facts["mnt_id"])), b"0:0")
    major, minor = map(int, device.split(b":"))
    wanted = pack("II", int(facts["ino"]) & 0xFFFFFFFF, major << 20 | minor)
    request = pack("BBHIIIII", AF_UNIX, 0, 0, _ANY_STATE, 0, _SHOW_FILE, 0, 0)
    return any(reply[16:28] == pack("HH", 12, _FILE_ATTRIBUTE) + wanted for reply in _dump(request))


def has_own_listener(port: int) -> bool:
    requests = (pack("BBBBI48x", family, IPPROTO_TCP, 0, 0, _LISTENING) for family in (AF_INET, AF_INET6))
    return any(unpack_from("!H", reply, 4)[0] == port for request in requests for reply in _dump(request))


def _dump(request: bytes) -> list[bytes]:
    """Empty on a kernel that cannot say, so that nothing is taken for the session's own."""
    replies: list[bytes] = []
    try:
        link = socket(AF_NETLINK, SOCK_RAW | os.O_CLOEXEC, _SOCK_DIAG)
    except OSError:
        return replies
    try:
        link.send(pack("IHHII", 16 + len(request), _BY_FAMILY, _DUMP_REQUEST, 0, 0) + request)
        while True:
            batch, offset = link.recv(1 << 16), 0
            while offset < len(batch):
                size, kind = unpack_from("IH", batch, offset)
                if kind != _BY_FAMILY:
                    return replies
                replies.append(batch[offset + 16 : offset + size])
                offset += (size + 3) & ~3
    finally:
        link.close()
