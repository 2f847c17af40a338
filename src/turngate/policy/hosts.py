"""Host patterns, and whether a host and the addresses that it resolves to may be reached.

Hosts are compared in the one spelling that `normal_host` gives. `granted` holds what the user approved,
as `host:port` or as `host` for any port, and never patterns.
"""

from collections.abc import Iterable, Iterator
from typing import Literal

from turngate.errors import ConfigError
from turngate.policy.profiles import NetworkPolicy

Verdict = Literal["allowed", "unlisted", "local", "link_local", "denied"]
"""`unlisted` and `local` can be approved. `link_local` and `denied` cannot."""

LOOPBACK = ("localhost", "127.0.0.1", "::1")
"""Three spellings of one host."""

_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789-_")
_PATTERN_CHARACTERS = _NAME_CHARACTERS | {"*", "?"}


def normal_host(text: str) -> str:
    """The one spelling of a name or an address. Raises ValueError if it is neither."""
    if ":" in text:
        from turngate.policy.addresses import normal_ipv6

        return normal_ipv6(text)
    name = _normal_name(text, _NAME_CHARACTERS)
    last = name.rpartition(".")[2]
    if last.isdigit() or last.startswith("0x"):
        from turngate.policy.addresses import normal_ipv4

        return normal_ipv4(name)
    return name


def is_address(host: str) -> bool:
    """Whether a host, in its normal spelling, is a literal address."""
    return ":" in host or host.rpartition(".")[2].isdigit()


def split_endpoint(text: str) -> tuple[str, int | None]:
    """Read `host`, `host:port`, `[v6]:port` or a bare IPv6 address. Raises ValueError if it is none of them."""
    host, port = _split_port(text)
    return normal_host(host), port


def join_endpoint(host: str, port: int | None) -> str:
    if not host or not (port is None or 0 < port < 65536):
        raise ValueError(f"{host!r} and {port!r} are not a host and a port")
    shown = f"[{host}]" if ":" in host else host
    return shown if port is None else f"{shown}:{port}"


def check_pattern(pattern: str, *, deny: bool = False) -> str:
    """The normal spelling of an entry of a host list. A deny covers every port, so it loses its own."""
    try:
        if "/" in pattern or "@" in pattern:
            raise ValueError("give a host alone, such as example.com, with no scheme, user, path or prefix length")
        host, port = _split_port(pattern.strip())
        host = _normal_name(host, _PATTERN_CHARACTERS) if _is_glob(host) else normal_host(host)
        if deny and not host.removeprefix("**.").strip("*"):
            raise ValueError("it would deny every host, and a host that is not allowed is blocked already")
    except ValueError as error:
        raise ConfigError(f"bad host pattern {pattern!r}: {error}") from None
    return host if deny or port is None else join_endpoint(host, port)


def denies(network: NetworkPolicy, host: str) -> bool:
    """Whether the deny list covers a host, however it is spelled. What is no host at all counts as covered."""
    if not network.deny:
        return False
    try:
        host = split_endpoint(host)[0]
    except ValueError:
        return True
    return any(_matches(entry, host) for entry in _hosts_on_port(network.deny, None))


def judge_host(network: NetworkPolicy, granted: Iterable[str], host: str, port: int | None) -> Verdict:
    """Decide before any look-up. With no port, decide whether some port of the host is open.

    A name that is `allowed` may be resolved; each of its addresses must then pass `judge_address`.
    """
    if denies(network, host):
        return "denied"
    if host == "localhost" or is_address(host):
        verdict = judge_address(network, granted, host, port, "127.0.0.1" if host == "localhost" else host)
        if verdict != "allowed" or _scope(host) != "public":
            return verdict
    listed = network.open or any(_matches(entry, host) for entry in _hosts_on_port(network.allow, port))
    return "allowed" if listed or _named(granted, host, port) else "unlisted"


def judge_address(network: NetworkPolicy, granted: Iterable[str], host: str, port: int | None, address: str) -> Verdict:
    """Decide about one address of a host that `judge_host` allowed."""
    if denies(network, address):
        return "denied"
    scope = _scope(address)
    if scope == "public" or _named(network.allow, address, port):
        return "allowed"
    if scope == "link_local":
        return "link_local"
    # An approved name is not enough: whoever runs its zone picks the address, and the user has not seen it.
    return "allowed" if _named(network.allow, host, port) or _named(granted, address, port) else "local"


def is_closed(network: NetworkPolicy, endpoint: str) -> bool:
    """Whether the configuration alone can open a `host` or `host:port`, so that no answer could."""
    if network.open and not network.deny:
        return False
    try:
        return judge_host(network, (), *split_endpoint(endpoint)) in ("denied", "link_local")
    except ValueError:
        return False


def _scope(address: str) -> str:
    if address in LOOPBACK:
        return "local"
    from turngate.policy.addresses import scope

    return scope(address)


def _named(entries: Iterable[str], host: str, port: int | None) -> bool:
    return any(_same(entry, host) for entry in _hosts_on_port(entries, port))


def _hosts_on_port(entries: Iterable[str], port: int | None) -> Iterator[str]:
    for entry in entries:
        host, only = _split_port(entry)
        if port is None or only is None or only == port:
            yield host


def _same(one: str, other: str) -> bool:
    return one == other or (one in LOOPBACK and other in LOOPBACK)


def _is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def _matches(pattern: str, host: str) -> bool:
    if not _is_glob(pattern):
        return _same(pattern, host)
    from fnmatch import fnmatchcase

    return fnmatchcase(host, pattern) or (pattern.startswith("**.") and fnmatchcase(host, pattern[3:]))


def _split_port(text: str) -> tuple[str, int | None]:
    if text.startswith("["):
        host, bracket, rest = text[1:].partition("]")
        if not bracket or ":" not in host or rest[:1] not in ("", ":"):
            raise ValueError("brackets must enclose an IPv6 address")
        return host, _port(rest[1:]) if rest else None
    if text.count(":") != 1:
        return text, None
    host, _, port = text.partition(":")
    return host, _port(port)


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 5 and 0 < int(text) < 65536):
        raise ValueError("a port is a number from 1 to 65535")
    return int(text)


def _normal_name(text: str, characters: frozenset[str]) -> str:
    name = text.lower().removesuffix(".")
    if not name.isascii() and len(name) <= 253:
        encoded = name.encode("idna")
        # The codec follows IDNA 2003, which turns some names (straße) into others that clients would not use.
        if encoded.decode("idna") != name:
            raise ValueError("write this name in its xn-- form")
        name = encoded.decode("ascii")
    if len(name) > 253 or not all(0 < len(label) < 64 and characters.issuperset(label) for label in name.split(".")):
        raise ValueError("a name is labels of letters, digits, '-' and '_', joined by dots")
    return name
