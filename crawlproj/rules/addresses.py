"""Which IP addresses are on the public internet."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")


@lru_cache(maxsize=4096)
def is_private(text: str) -> bool:
    """Loopback, private, link-local and every other address that is not public. Raises ValueError."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.is_site_local:
            return True
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return not address.is_global or address.is_multicast or address.is_reserved
