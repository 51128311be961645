"""A session of `requests` with the proxy and the certificates of `network`, for downloads."""

from collections.abc import Callable
from functools import cached_property
from ssl import SSLContext
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from . import __version__, network
from .errors import AgentError


class BlockedError(AgentError):
    """A proxy or a certificate kept us from a host."""

    def __init__(self, host: str, error: BaseException, proxy: network.Proxy | None) -> None:
        super().__init__(f"{host} {network.explain(error, proxy)}")
        #: The words after the host, without any that the other side chose.
        self.safe = network.explain(error, proxy, in_detail=False)


class Adapter(HTTPAdapter):
    def __init__(
        self, proxy_for: Callable[[str], network.Proxy | None] = network.proxy_for
    ) -> None:
        """`proxy_for` is asked at each request, since a redirect may lead to a host in NO_PROXY."""
        super().__init__()
        self._proxy_for = proxy_for
        #: The latest failure, for a caller whose library replaces it with an error of its own.
        self.blocked: BlockedError | None = None

    @cached_property
    def _context(self) -> SSLContext:
        return network.tls_context()

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {"ssl_context": self._context} if host["scheme"] == "https" else pool

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https:"):
            options["proxy_ssl_context"] = self._context
        return super().proxy_manager_for(proxy, **options)

    def cert_verify(self, *arguments: Any) -> None:
        """The context verifies. This would add certifi's bundle to it."""

    def send(self, request: Any, *arguments: Any, **options: Any) -> requests.Response:
        proxy = self._proxy_for(request.url)
        host = request.headers.get("Host") or urlsplit(request.url).hostname
        options["proxies"] = {"all": proxy.url} if proxy else {}
        try:
            response = super().send(request, *arguments, **options)
        except requests.ConnectionError as error:
            if proxy or network.certificate_fault(error):
                self.blocked = BlockedError(host, error, proxy)
                raise self.blocked from None
            raise
        if proxy and response.status_code == 407:  # A plain HTTP request has no tunnel to fail.
            response.close()
            self.blocked = BlockedError(host, OSError("407 Proxy Authentication Required"), proxy)
            raise self.blocked
        return response


class Session(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        self.trust_env = False  # Nor is .netrc read, whose logins the model must not use.
        self.headers["User-Agent"] = f"jupyter-data-agent/{__version__}"
        for prefix in ("http://", "https://"):
            self.mount(prefix, Adapter())
