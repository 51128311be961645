"""How httpx2 reaches a server: the proxy, the certificates, and what a redirect may carry."""

from collections.abc import Collection, Mapping
from typing import Any

import httpx2
from socksio import SOCKSError

from ..base import network
from .faults import Fault, Kind

# httpx2 lets socksio's error through, if what answers is no SOCKS proxy.
CONNECT_ERRORS = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, SOCKSError)


def connection_options(url: str) -> dict[str, Any]:
    """The arguments for a client or a transport of httpx2."""
    options: dict[str, Any] = {"trust_env": False}
    if url.lower().startswith("https:"):
        options["verify"] = network.tls_context()
    if proxy := network.proxy_for(url):
        context = network.tls_context() if proxy.url.startswith("https:") else None
        options["proxy"] = httpx2.Proxy(proxy.url, ssl_context=context)
    return options


class Router(httpx2.BaseTransport):
    def __init__(
        self, url: str, private: Collection[str], gateway_headers: Mapping[str, str]
    ) -> None:
        """Only the server at `url` gets the `private` headers, and those of the gateway."""
        self._home = _origin(httpx2.URL(url))
        self._private, self._gateway_headers = private, gateway_headers
        self._transports: dict[object, httpx2.HTTPTransport] = {}
        self._transport_for(url)  # Its imports are slow, and a bad setting is reported at once.

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if _origin(request.url) == self._home:
            request.headers.update(self._gateway_headers)
        else:
            for name in (*self._private, *self._gateway_headers):
                request.headers.pop(name, None)
        url = str(request.url)
        proxy = network.proxy_for(url)
        try:
            response = self._transport_for(url).handle_request(request)
        except CONNECT_ERRORS as error:
            if fault := network.certificate_fault(error):
                raise Fault(Kind.CERTIFICATE, fault) from None
            if not proxy:
                raise
            kind = Kind.PROXY_LOGIN if network.wants_login(error) else Kind.PROXY
            raise Fault(kind, f"{proxy}: {network.first_cause(error)}") from None
        if proxy and response.status_code == 407:  # A plain HTTP request has no tunnel to fail.
            response.close()
            raise Fault(Kind.PROXY_LOGIN, f"{proxy}: status 407")
        return response

    def _transport_for(self, url: str) -> httpx2.HTTPTransport:
        """The variables are read each time, so that a fix with `%env` needs no new kernel."""
        key = (network.proxy_for(url), url.startswith("https:"), network.bundles())
        if key not in self._transports:
            self._transports[key] = httpx2.HTTPTransport(**connection_options(url))
        return self._transports[key]


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
