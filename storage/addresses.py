"""What can be told from an address alone."""

import ipaddress
from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    """A proxy named in the environment cannot reach such an address."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
