"""Asks the kernel which socket of this network namespace is behind an address. Sockets are named by inode."""

import os
from _socket import AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, IPPROTO_TCP, SOCK_DGRAM, SOCK_RAW, socket
from _struct import pack, unpack_from

_SOCK_DIAG, _BY_FAMILY, _DUMP_REQUEST = 4, 20, 0x301
_LISTENING, _ANY_STATE = 1 << 10, 0xFFFFFFFF
_SHOW_NAME, _SHOW_FILE, _NAME_ATTRIBUTE, _FILE_ATTRIBUTE = 1, 2, 0, 1
_ESTABLISHED = 1


def bound_to_file(descriptor: int) -> list[int]:
    with open(f"/proc/self/fdinfo/{descriptor}") as file:
        facts = dict(line.split(":", 1) for line in file)
    # The kernel reports the file system's own device number, which on btrfs and overlays `stat` does not.
    with open("/proc/self/mountinfo", "rb") as file:
        device = next((row[2] for line in file if int((row := line.split())[0]) == int(facts["mnt_id"])), b"0:0")
    major, minor = map(int, device.split(b":"))
    return _unix(_SHOW_FILE, _FILE_ATTRIBUTE, pack("II", int(facts["ino"]) & 0xFFFFFFFF, major << 20 | minor))


def bound_to_abstract_name(name: bytes) -> list[int]:
    return _unix(_SHOW_NAME, _NAME_ATTRIBUTE, name)


def listening_on(port: int, protocol: int = IPPROTO_TCP) -> list[int]:
    states = _LISTENING if protocol == IPPROTO_TCP else _ANY_STATE
    requests = (pack("BBBBI48x", family, protocol, 0, 0, states) for family in (AF_INET, AF_INET6))
    replies = (reply for request in requests for reply in _dump(request))
    return [unpack_from("I", reply, 68)[0] for reply in replies if unpack_from("!H", reply, 4)[0] == port]


def _unix(show: int, attribute: int, value: bytes) -> list[int]:
    wanted = pack("HH", 4 + len(value), attribute) + value
    replies = _dump(pack("BBHIIIII", AF_UNIX, 0, 0, _ANY_STATE, 0, show, 0, 0))
    # An accepted connection bears its listener's address too.
    bound = (reply for reply in replies if reply[2] != _ESTABLISHED or reply[1] == SOCK_DGRAM)
    return [unpack_from("I", reply, 4)[0] for reply in bound if reply.startswith(wanted, 16)]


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
