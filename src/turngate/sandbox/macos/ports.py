"""Whether the host serves a loopback port, where there is no /proc/net to look in."""

import errno
import socket


def is_taken(port: int) -> bool:
    """By binding, which the server does not notice as it would a connection."""
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as probe:
                probe.bind((address, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False
