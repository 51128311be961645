"""The proxy and the certificates of every connection that we make.

httpx2, requests and urllib each read other variables, and read them differently. So none of them
is left to look: they are given what is decided here.
"""

import ipaddress
import os
import re
import ssl
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from .errors import UsageError

BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")

CERTIFICATE_ADVICE = (
    "If your company has its own certificate authority, set REQUESTS_CA_BUNDLE to its PEM file."
)
PROXY_ADVICE = (
    "Check the proxy's address, and that it allows this host. To connect directly, add the host "
    "to NO_PROXY."
)
LOGIN_ADVICE = "Put your login in the proxy's address, as USER:PASSWORD@ before its host."

_PORTS = {"http": 80, "https": 443, "socks5h": 1080}
# With the h, the proxy looks names up. Behind a proxy, this machine often can't.
_SAME_AS = {"socks": "socks5h", "socks5": "socks5h"}


@dataclass(frozen=True)
class Proxy:
    url: str = field(repr=False)  # It may hold a password.
    #: The variable that names it, for messages.
    source: str

    def __str__(self) -> str:
        return f"{urlsplit(self.url).netloc.rpartition('@')[2]} from {self.source}"


def is_this_machine(host: str) -> bool:
    """By the name alone, because looking a name up sends it out."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def proxy_for(url: str) -> Proxy | None:
    parts, proxies = urlsplit(url), getproxies()
    host = parts.hostname or ""
    # A proxy can't reach this machine's loopback, and must not see those requests.
    if is_this_machine(host) or host in ("0.0.0.0", "::"):
        return None
    kind = parts.scheme if proxies.get(parts.scheme) else "all"
    port = parts.port or _PORTS.get(parts.scheme)
    if not proxies.get(kind) or _is_listed(host, port, proxies.get("no", "")):
        return None
    if proxy_bypass(host):  # macOS and Windows have a list of their own.
        return None
    names = (f"{kind}_proxy", f"{kind.upper()}_PROXY")
    source = next(filter(os.environ.get, names), "the system's settings")
    return Proxy(_proxy_url(proxies[kind].strip(), source), source)


def _is_listed(host: str, port: int | None, no_proxy: str) -> bool:
    """An entry is `*`, a domain with an optional port, an address, or a range of addresses."""
    for entry in re.findall(r"""[^,;\s"']+""", no_proxy.lower()):
        domain = "." + entry.lstrip("*.")
        if entry == "*" or f".{host}".endswith(domain) or f".{host}:{port}".endswith(domain):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False):
                return True
    return False


def _proxy_url(given: str, source: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(given if "://" in given else f"http://{given}")
        scheme = _SAME_AS.get(parts.scheme, parts.scheme)
        # With a bare / or # in a password, a part of the login would pass for the host.
        if scheme in _PORTS and parts.hostname and given.count("@") == parts.netloc.count("@"):
            port = "" if parts.port else f":{_PORTS[scheme]}"
            return f"{scheme}://{parts.netloc.removesuffix(':')}{port}"
    raise UsageError(
        f"The proxy in {source} can't be used. Write it as http://HOST:PORT, https://HOST:PORT or "
        "socks5://HOST:PORT, and percent-encode any punctuation in a password."
    )


def login_of(proxy_url: str) -> tuple[str, str]:
    parts = urlsplit(proxy_url)
    return unquote(parts.username or ""), unquote(parts.password or "")


def bundles() -> tuple[tuple[str, str], ...]:
    """Each variable that names certificates, with its file or folder."""
    return tuple((name, path) for name in BUNDLE_VARIABLES if (path := os.environ.get(name)))


def tls_context() -> ssl.SSLContext:
    """Trusts what the system trusts, and every bundle that is named, or else certifi's."""
    import certifi
    import truststore

    # OpenSSL can't see the stores of macOS and Windows. On Linux, truststore would read the
    # system's files again at every handshake.
    kind = truststore.SSLContext if sys.platform in ("darwin", "win32") else ssl.SSLContext
    context: ssl.SSLContext = kind(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    named = {path: name for name, path in bundles()}
    for path, name in (named or {certifi.where(): "certifi"}).items():
        place = os.path.expanduser(path)
        try:
            if name == "SSL_CERT_DIR" or os.path.isdir(place):
                context.load_verify_locations(capath=place)
            else:
                context.load_verify_locations(place)
        except OSError as error:
            cause = "isn't in PEM format" if isinstance(error, ssl.SSLError) else "can't be read"
            raise UsageError(
                f"{name} names {path}, which {cause}. Set it to a PEM file of certificates, or "
                "unset it."
            ) from None
    return context


def suits_urllib(url: str) -> bool:
    """Whether urllib would take our way to `url`, and trust what we trust.

    It knows no SOCKS, ALL_PROXY or REQUESTS_CA_BUNDLE, and it sends loopback to a proxy.
    """
    proxy, parts = proxy_for(url), urlsplit(url)
    takes_proxy = bool(getproxies().get(parts.scheme)) and not proxy_bypass(parts.netloc)
    if takes_proxy != bool(proxy) or (proxy and not proxy.url.startswith("http:")):
        return False
    return parts.scheme != "https" or not extra_bundles()


def avoids_proxy(url: str) -> bool:
    """Whether there is a proxy, but not for this address."""
    return bool(getproxies().keys() & {"http", "https", "all"}) and not proxy_for(url)


def extra_bundles() -> list[tuple[str, str]]:
    """The bundles that Python's `ssl` doesn't read by itself."""
    known = {os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")}
    return [(name, path) for name, path in bundles() if path not in known]


def certificate_fault(error: BaseException) -> str:
    """Why a certificate was refused, if that is what caused `error`."""
    for cause in causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return str(getattr(cause, "verify_message", "") or cause).rstrip(".")
    return ""


def wants_login(error: BaseException) -> bool:
    """Whether a proxy caused `error` by refusing a login. The libraries say so only in words."""
    words = re.compile(r"(?i)(^|failed: )407\b|authentication|username/password|from proxy server")
    return bool(words.search(first_cause(error)))


def first_cause(error: BaseException) -> str:
    """Such as "Connection refused", without the layers that libraries wrap it in."""
    *_, first = causes(error)
    return getattr(first, "strerror", "") or str(first) or type(first).__name__


def causes(error: BaseException | None) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    while error and error not in seen:
        yield error
        seen.append(error)
        # httpcore2 clears the cause, but has it as the argument.
        wrapped = (argument for argument in error.args if isinstance(argument, BaseException))
        error = error.__cause__ or next(wrapped, None) or error.__context__


def explain(error: BaseException, proxy: Proxy | None, *, in_detail: bool = True) -> str:
    """What to say after a host's name, if a certificate or the proxy kept us from connecting."""
    if fault := certificate_fault(error):
        detail = f" ({fault})" if in_detail else ""
        return f"has a certificate that isn't trusted{detail}. {CERTIFICATE_ADVICE}"
    if not proxy:
        return ""
    detail = f" ({proxy}: {first_cause(error)})" if in_detail else ""
    advice = LOGIN_ADVICE if wants_login(error) else PROXY_ADVICE
    return f"can't be reached through the proxy{detail}. {advice}"
