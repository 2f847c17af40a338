"""What the proxy tells the rest of turngate: a connection that waits for an answer, and one that was refused."""

from collections.abc import Callable
from typing import NamedTuple


class NetworkRefusal(NamedTuple):
    host: str
    port: int
    protocol: str
    """`http`, `https`, `socks5_tcp`, `tcp` or `dns`."""
    address: str | None
    """The address that the host stands for, when the refusal is about that address."""
    grant: list[str]
    """What a later attempt needs in `granted`. Empty when no answer can allow it."""
    reason: str


class HeldConnection(NamedTuple):
    """One question, on which every connection to this host and port waits."""

    host: str
    port: int
    protocol: str
    """`http`, `https`, `socks5_tcp` or `tcp`."""
    address: str | None
    """The loopback or private address that the host stands for. The user must see it."""
    grant: list[str]
    """What a later attempt needs in `granted` to reach exactly this."""
    answer: Callable[[bool], None]
    """Allow or refuse, from any thread, for the rest of the attempt. Only the first answer counts."""
