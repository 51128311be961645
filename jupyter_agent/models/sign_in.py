"""Tokens for Azure, Bedrock and Vertex, from the user's sign-in, through the makers' libraries."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from importlib.util import find_spec
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ..base.errors import AgentError, UsageError
from ..base.secrets import masked, remember
from ..base.waiting import result_of
from .clouds import aws_region
from .faults import shortened
from .providers import Provider

if TYPE_CHECKING:
    from requests import Session

#: A library may hand out a token that it got earlier, with little more than this left to live.
TOKEN_SECONDS = 180
_AWS_TIMEOUT_SECONDS = 60


def _azure_token(url: str, session: "Session") -> str:
    from azure.core.pipeline.transport import RequestsTransport
    from azure.identity import DefaultAzureCredential

    # Without a handler, its warning would repeat our message in the user's cell.
    logger = logging.getLogger("azure.identity")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())
    transport = RequestsTransport(session=session, session_owner=False)
    with DefaultAzureCredential(transport=transport) as credential:
        return str(credential.get_token("https://cognitiveservices.azure.com/.default").token)


def _bedrock_token(url: str, session: "Session") -> str:
    import botocore.session
    import requests
    from aws_bedrock_token_generator import provide_token
    from botocore.awsrequest import AWSResponse

    def send(request: Any, **_: Any) -> Any:
        ours = requests.Request(request.method, request.url, request.headers, data=request.body)
        reply = session.send(
            ours.prepare(), stream=True, allow_redirects=False, timeout=_AWS_TIMEOUT_SECONDS
        )
        return AWSResponse(reply.url, reply.status_code, reply.headers, reply.raw)

    region, aws = aws_region(url), botocore.session.Session()
    # Assuming a role needs a region, and botocore doesn't read AWS_REGION.
    if region and not aws.get_config_variable("region"):
        aws.set_config_variable("region", region)
    if not aws.get_config_variable("ca_bundle"):  # Our session wouldn't trust that bundle.
        aws.register("before-send", send)
    return str(provide_token(region, SimpleNamespace(load=aws.get_credentials)))


def _vertex_token(url: str, session: "Session") -> str:
    import google.auth
    from google.auth.transport.requests import Request

    request = Request(session)
    credentials, _ = google.auth.default(
        ["https://www.googleapis.com/auth/cloud-platform"], request
    )
    credentials.refresh(request)
    return str(credentials.token)


@dataclass(frozen=True)
class _Cloud:
    module: str
    token: Callable[[str, "Session"], str]
    #: How the user signs in.
    command: str


#: By the provider's name, which is the extra's too.
_CLOUDS = {
    "azure": _Cloud("azure.identity", _azure_token, "az login"),
    "bedrock": _Cloud("aws_bedrock_token_generator", _bedrock_token, "aws sso login"),
    "vertex": _Cloud("google.auth", _vertex_token, "gcloud auth application-default login"),
}


def can_sign_in(provider: Provider) -> bool:
    return provider.name in _CLOUDS


class SignIn:
    """Serves one run, so that the next prompt uses a new login or profile."""

    def __init__(self, provider: Provider, url: str) -> None:
        self._provider, self._url, self._cloud = provider, url, _CLOUDS[provider.name]
        self._token, self._expiry = "", 0.0
        if not _is_installed(self._cloud.module):
            raise UsageError(
                f"There is no key for {provider.name}. Set {provider.key_variable}, or sign in "
                f"with your cloud account, which needs the `{provider.name}` extra. Install it "
                f"for this kernel, in the project's folder: pip install '.[{provider.name}]'"
            )

    def token(self) -> str:
        # The wall clock, because the monotonic one may stand still while a laptop sleeps.
        if time.time() >= self._expiry:
            # On a thread, Stop neither waits for the library nor leaves its import half done.
            future: Future[str] = Future()
            threading.Thread(target=self._fetch, args=(future,), daemon=True).start()
            self._token = result_of(future)
            self._expiry = time.time() + TOKEN_SECONDS
            remember([self._token])
        return self._token

    def _fetch(self, future: "Future[str]") -> None:
        try:
            future.set_result(self._new_token())
        except Exception as error:
            future.set_exception(error)

    def _new_token(self) -> str:
        """The library sends its requests through our session, for its proxy and certificates."""
        from ..base.http_session import Adapter, Session

        with Session() as session:
            session.mount("https://", adapter := Adapter())
            # Plain HTTP is for a cloud machine's own identity service, which no proxy can reach.
            session.mount("http://", Adapter(proxy_for=lambda url: None))
            try:
                return self._cloud.token(self._url, session)
            except Exception as error:  # Each library, and each way to sign in, has its own.
                raise AgentError(self._explain(error, adapter.blocked)) from None

    def _explain(self, error: Exception, blocked: AgentError | None) -> str:
        if blocked:  # Signing in again wouldn't help.
            return f"Signing in to {self._provider.label} failed: {masked(str(blocked))}"
        detail = shortened(masked(str(error)))
        return (
            f"Signing in to {self._provider.label} failed ({detail}). "
            f"Sign in, as with `{self._cloud.command}`, or set {self._provider.key_variable}."
        )


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent package is missing too.
        return False
