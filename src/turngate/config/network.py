"""Reads a profile's `network` table, and the administrator's."""

from collections.abc import Sequence
from functools import partial

from turngate.config.document import NOTHING, Node
from turngate.policy.hosts import check_pattern
from turngate.policy.profiles import NetworkPolicy
from turngate.policy.requirements import HostBounds

_LISTS = ("domains", "allowed_domains", "denied_domains")
# How Codex's own proxy listens. turngate's needs no setting up, and a sandbox can always bind its own loopback.
_NO_EFFECT = (
    "proxy_url",
    "socks_url",
    "http_port",
    "socks_port",
    "enable_socks5",
    "allow_upstream_proxy",
    "allow_local_binding",
)
_UNSUPPORTED = {
    "enable_socks5_udp": "the proxy carries TCP only",
    "dangerously_allow_non_loopback_proxy": "only the sandbox can reach the proxy",
    "dangerously_allow_all_unix_sockets": "a socket is granted when a command needs it",
    "allow_unix_sockets": "a socket is granted when a command needs it",
    "mitm": "the proxy does not open TLS",
    "header_injections": "the proxy does not open TLS",
    "review_domains": "leave a host off the lists to have it asked about",
}
_KEYS = ("enabled", "mode", "unix_sockets", *_LISTS, *_NO_EFFECT, *_UNSUPPORTED)


def read_network(lineage: Sequence[Node], notices: list[str]) -> NetworkPolicy:
    """Add up the tables of a profile's ancestors and its own."""
    enabled = NOTHING
    hosts: dict[str, str] = {}
    for table in lineage:
        _check_supported(table, _KEYS)
        enabled = table.get("enabled") or enabled
        hosts.update(_read_hosts(table))
    allow, deny = _split(hosts)
    if enabled.flag():
        return NetworkPolicy(not hosts, allow, deny)
    if allow and not enabled:
        table = next(table for table in reversed(lineage) if table)
        notices.append(table.says("its allowed hosts stay closed until it also has enabled = true"))
    return NetworkPolicy(deny=deny)


def read_host_bounds(table: Node) -> HostBounds | None:
    _check_supported(table, (*_KEYS, "managed_allowed_domains_only"))
    allow, deny = _split(_read_hosts(table))
    exclusive = table.get("managed_allowed_domains_only").flag()
    listed = table.get("enabled").flag() or bool(allow) or exclusive
    return HostBounds(allow, deny, listed, exclusive) if listed or deny else None


def check_proxy_feature(feature: Node) -> None:
    """In Codex this table narrows an open network. Ignoring it would leave every host open."""
    if isinstance(feature.value, dict) and feature.get("enabled").flag():
        _check_supported(feature, None)
        if hosts := next(filter(None, map(feature.get, _LISTS)), None):
            raise hosts.error(
                "is not supported here: move it to [permissions.NAME.network] with enabled = true, give that profile "
                'extends = ":workspace", and set default_permissions = "NAME"'
            )


def _check_supported(table: Node, keys: Sequence[str] | None) -> None:
    for name, node in table.table(keys).items():
        if name in _UNSUPPORTED and node.value:
            raise node.error(f"is not supported: {_UNSUPPORTED[name]}")
    if (mode := table.get("mode")) and mode.choice("network mode", ("full", "limited")) == "limited":
        raise mode.error("'limited' is not supported: the proxy does not open TLS, so it cannot see a request's method")
    for node in table.get("unix_sockets").table().values():
        if node.choice("socket access", ("allow", "deny", "none")) == "allow":
            raise node.error(f"is not supported: {_UNSUPPORTED['allow_unix_sockets']}")


def _read_hosts(table: Node) -> dict[str, str]:
    listed = [
        (node, pattern, node.choice("host access", ("allow", "deny")))
        for pattern, node in table.get("domains").table().items()
    ]
    listed += [(node, node.text(), "allow") for node in table.get("allowed_domains").items()]
    listed += [(node, node.text(), "deny") for node in table.get("denied_domains").items()]
    hosts: dict[str, str] = {}
    for node, pattern, access in listed:
        host = node.checked(partial(check_pattern, pattern, deny=access == "deny"))
        hosts[host] = "deny" if hosts.get(host) == "deny" else access
    return hosts


def _split(hosts: dict[str, str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    allow, deny = (tuple(host for host in hosts if hosts[host] == access) for access in ("allow", "deny"))
    return allow, deny
