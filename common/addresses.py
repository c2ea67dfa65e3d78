"""HOST:PORT."""

import ipaddress

from shapestream.common.errors import BadInput

DEFAULT_ADDRESS = "127.0.0.1:7150"


def split_address(address: str) -> tuple[str, int]:
    """The host, without the brackets around an IPv6 one, and the port."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not (port.isascii() and port.isdigit()) or int(port) > 65535:
        raise BadInput(f"an address is HOST:PORT, such as {DEFAULT_ADDRESS}, not {address!r}")
    return host.strip("[]"), int(port)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
