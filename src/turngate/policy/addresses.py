"""The one spelling of an IP address, and how far away it is."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from socket import inet_aton, inet_ntoa
from typing import Literal

# Cloud metadata services outside the link-local ranges: Alibaba, Azure, Oracle, and AWS and Google over IPv6.
_METADATA = frozenset(
    map(ip_address, ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd20:ce::254"))
)
_NAT64 = ip_network("64:ff9b::/96")


def normal_ipv4(text: str) -> str:
    """Reads all that a resolver would: `127.1`, `0x7f.0.0.1` and `2130706433` are `127.0.0.1`."""
    try:
        return inet_ntoa(inet_aton(text))
    except OSError:
        raise ValueError("it ends in a number but is no IPv4 address") from None


def normal_ipv6(text: str) -> str:
    address = IPv6Address(text)
    if address.scope_id:
        raise ValueError("an address cannot name an interface")
    return str(address.ipv4_mapped or address)


def scope(text: str) -> Literal["public", "local", "link_local"]:
    """`local` is all that is not plainly on the internet: loopback, private, shared, reserved and multicast."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.is_site_local:
            return "local"
        # A translator on the way delivers these to the IPv4 address inside them.
        address = IPv4Address(address.packed[12:]) if address in _NAT64 else address.sixtofour or address
    if address.is_link_local or address in _METADATA:
        return "link_local"
    return "public" if address.is_global and not (address.is_multicast or address.is_reserved) else "local"
