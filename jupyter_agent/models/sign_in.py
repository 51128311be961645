"""Tokens for Azure, Bedrock and Vertex, from the user's sign-in, through the makers' libraries."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from importlib.util import find_spec

from ..base.errors import AgentError, UsageError
from ..base.secrets import masked, remember
from .clouds import aws_region
from .faults import MAX_DETAIL_CHARACTERS
from .providers import Provider

#: A library may hand out a token that it got earlier, with little more than this left to live.
TOKEN_SECONDS = 180


def _azure_token(url: str) -> str:
    from azure.identity import DefaultAzureCredential

    # Without a handler, its warning would repeat our message in the user's cell.
    logger = logging.getLogger("azure.identity")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())
    with DefaultAzureCredential() as credential:
        return str(credential.get_token("https://cognitiveservices.azure.com/.default").token)


def _bedrock_token(url: str) -> str:
    from aws_bedrock_token_generator import provide_token

    return str(provide_token(aws_region(url)))


def _vertex_token(url: str) -> str:
    import google.auth
    from google.auth.transport.requests import Request

    credentials, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
    credentials.refresh(Request())
    return str(credentials.token)


@dataclass(frozen=True)
class _Cloud:
    module: str
    token: Callable[[str], str]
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
            if error := future.exception():
                raise AgentError(self._explain(error))
            self._token, self._expiry = future.result(), time.time() + TOKEN_SECONDS
            remember([self._token])
        return self._token

    def _fetch(self, future: "Future[str]") -> None:
        try:
            future.set_result(self._cloud.token(self._url))
        except Exception as error:  # Each library, and each way to sign in, has its own.
            future.set_exception(error)

    def _explain(self, error: BaseException) -> str:
        detail = " ".join(masked(str(error)).split())[:MAX_DETAIL_CHARACTERS].rstrip(". ")
        return (
            f"Signing in to {self._provider.label} failed ({detail}). "
            f"Sign in, as with `{self._cloud.command}`, or set {self._provider.key_variable}."
        )


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent package is missing too.
        return False
