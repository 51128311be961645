"""Reading a URL, and finding out whether its host is public."""

import ipaddress
import re
import socket
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...base.errors import AgentError
from ...base.waiting import result_of

_PORTS = {"http": 80, "https": 443}
# IPv6 addresses that end in the IPv4 address which they stand for.
_CARRIERS = tuple(map(ipaddress.ip_network, ("::ffff:0:0/96", "64:ff9b::/96")))


class WebError(AgentError):
    """`safe` is the message without anything that came from a site."""

    def __init__(self, text: str, safe: str | None = None) -> None:
        super().__init__(text)
        self.safe = safe


def safe_error(text: str) -> WebError:
    """An error that quotes nothing from a site, so every privacy level may send it."""
    return WebError(text, text)


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def endpoint_of(url: str) -> Endpoint:
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").rstrip(".").encode("idna").decode(), parts.port
    except ValueError:
        raise safe_error("That address can't be read. Check its host and port.") from None
    if parts.scheme not in _PORTS or not re.fullmatch(r"[\w.:%-]+", host):
        raise safe_error(
            "Only addresses that begin with http:// or https:// and a host are opened."
        )
    return Endpoint(host, port or _PORTS[parts.scheme])


def is_private(address: str) -> bool:
    """Anything but one machine on the public internet."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in network for network in _CARRIERS):
            return is_private(str(ipaddress.IPv4Address(ip.packed[-4:])))
        if ip.is_site_local or ip.sixtofour or ip.teredo:
            return True
    return not ip.is_global or ip.is_multicast or ip.is_reserved


def resolve(host: str) -> list[str]:
    """The host's addresses, or none if it is unknown."""
    if host == "localhost" or host.endswith(".localhost"):
        return ["127.0.0.1", "::1"]
    found: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            entries = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, ValueError):
            entries = []
        found.set_result(list(dict.fromkeys(str(entry[4][0]) for entry in entries)))

    # No signal ends a look-up, but Stop can end the wait for one.
    threading.Thread(target=look_up, daemon=True).start()
    return result_of(found)
