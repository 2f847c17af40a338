"""UDP in the host's own network, where a command's socket is shut for writing and the listener sends for it."""

from _socket import AF_INET, AF_INET6, MSG_DONTWAIT, SO_REUSEADDR, SOCK_DGRAM, SOL_SOCKET, socket

from turngate.sandbox.linux.peers import Endpoint

_SECONDS_FOR_A_LOOKUP = 2
_NOBODYS_PORT = 1


def send_as(own: socket, message: bytes, to: Endpoint) -> None:
    """From a second socket that has the same address for a moment, so that a reply finds the first."""
    host = f"::ffff:{to.host}" if own.family == AF_INET6 and ":" not in to.host else to.host
    stand_in, was_shared = socket(own.family, SOCK_DGRAM), own.getsockopt(SOL_SOCKET, SO_REUSEADDR)
    try:
        for one in (own, stand_in):
            one.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1)
        stand_in.bind(own.getsockname())
        # Connected to a port that nothing sends from, it takes none of the first's datagrams.
        stand_in.connect((host, _NOBODYS_PORT))
        stand_in.sendto(message, MSG_DONTWAIT, (host, to.port))
    finally:
        stand_in.close()
        own.setsockopt(SOL_SOCKET, SO_REUSEADDR, was_shared)


def look_up(query: bytes, port: int, family: int, asker: tuple[str, int]) -> None:
    """Whichever name server the query was meant for, the host answers it."""
    link, back = socket(AF_INET, SOCK_DGRAM), socket(family, SOCK_DGRAM)
    try:
        link.settimeout(_SECONDS_FOR_A_LOOKUP)
        link.connect(("127.0.0.1", port))
        link.send(query)
        back.sendto(link.recv(4096), asker)
    except OSError:
        pass
