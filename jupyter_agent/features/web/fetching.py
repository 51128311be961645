"""A GET request, each of whose redirects is checked before it is followed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from email.message import Message
from itertools import chain
from urllib.parse import unquote, urljoin, urlsplit

import requests

from ...base.errors import UsageError
from ...base.http_session import Adapter, BlockedError, Session
from .addresses import Endpoint, WebError, endpoint_of, safe_error
from .permits import Route

MAX_REDIRECTS = 10
CONNECT_SECONDS, SILENCE_SECONDS = 10, 60
_BLOCK_BYTES, _PEEK_BYTES = 16_384, 4096

Router = Callable[[Endpoint, str], Route]


@dataclass(frozen=True)
class Fetched:
    #: After any redirects.
    url: str
    status: int
    headers: Message
    blocks: Iterator[bytes]

    def read(self, limit: int) -> tuple[bytes, bool]:
        """The body's start, and whether there is more."""
        body = bytearray()
        for block in self.blocks:
            body += block
            if len(body) > limit:
                return bytes(body[:limit]), True
        return bytes(body), False

    def peek(self) -> tuple[bytes, "Fetched"]:
        """The body's start, and a reply that still has all of the body."""
        start = b""
        while len(start) < _PEEK_BYTES and (block := next(self.blocks, None)) is not None:
            start += block
        return start, replace(self, blocks=chain([start], self.blocks))

    def decode(self, body: bytes) -> str | None:
        """None if the body is not text."""
        from w3lib.encoding import html_to_unicode

        text = html_to_unicode(self.headers["content-type"], body)[1]
        return None if text.startswith("%PDF-") or "\0" in text[:_PEEK_BYTES] else text


class _Session(Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Keeps requests from reading the whole body of a redirect that it doesn't follow."""


@contextmanager
def fetch(url: str, router: Router) -> Iterator[Fetched]:
    with _Session() as session:
        try:
            for _ in range(MAX_REDIRECTS + 1):
                endpoint = endpoint_of(url)
                with _get(session, url, endpoint, router(endpoint, url)) as response:
                    if not response.is_redirect:
                        headers = Message()
                        headers["content-type"] = response.headers.get("content-type", "")
                        blocks = response.iter_content(_BLOCK_BYTES)
                        yield Fetched(url, response.status_code, headers, blocks)
                        return
                    location = response.headers["location"].encode("latin-1", "replace")
                url = urljoin(url, location.decode(errors="replace"))
        except BlockedError as error:
            raise WebError(str(error), f"The site {error.safe}") from None
        except UsageError as error:
            raise safe_error(str(error)) from None
        except requests.RequestException as error:
            cause = _cause(error)
            raise WebError(f"{endpoint} {cause}", f"The site {cause}") from None
    raise safe_error(f"The site redirected more than {MAX_REDIRECTS} times.")


def _get(
    session: requests.Session, url: str, endpoint: Endpoint, route: Route
) -> requests.Response:
    parts, adapter = urlsplit(url), Adapter(lambda _: route.proxy)
    session.mount(f"{parts.scheme}://", adapter)
    if not route.proxy:  # The certificate is that of the name, though we connect to an address.
        adapter.init_poolmanager(1, 1, server_hostname=endpoint.host)
    failure = requests.ConnectionError()
    for host in [endpoint.host] if route.proxy else route.addresses:
        try:
            return session.get(
                parts._replace(netloc=str(Endpoint(host, endpoint.port))).geturl(),
                headers={"Host": str(endpoint) if parts.port else str(endpoint).rpartition(":")[0]},
                auth=(unquote(parts.username), unquote(parts.password or ""))
                if parts.username
                else None,
                timeout=(CONNECT_SECONDS, SILENCE_SECONDS),
                allow_redirects=False,
                stream=True,
            )
        except requests.exceptions.SSLError:
            raise
        except requests.ConnectionError as error:
            failure = error
    raise failure


def _cause(error: requests.RequestException) -> str:
    kinds = requests.exceptions
    if isinstance(error, kinds.SSLError):
        return "made no TLS connection. Check that it serves https:// on that port."
    if isinstance(error, kinds.ChunkedEncodingError | kinds.ContentDecodingError):
        return "sent a damaged or unfinished reply. Try again."
    return "did not answer. Check the address, and that the server is running."
