"""The addresses of Azure, Bedrock and Vertex, where each customer or region has its own."""

import os
import re
from urllib.parse import unquote, urlsplit

from ..base.errors import UsageError
from .providers import Provider

_VERTEX_PATH = "/v1/projects/{}/locations/{}/endpoints/openapi"
_DEPLOYMENT = re.compile(r"/openai/deployments/([^/?#]+)")
# What follows the resource's address in the forms that Azure's portal and samples show.
_AZURE_PATH = re.compile(r"/(openai|anthropic|models|api/projects)(/.*)?$")


def regional_address(provider: Provider) -> str:
    """From the variables that the cloud's own tools read. "" if those are not set."""
    if provider.name == "bedrock" and (region := aws_region()):
        return f"https://bedrock-runtime.{region}.amazonaws.com{provider.url_path}"
    if provider.name == "vertex" and (project := _name_in("GOOGLE_CLOUD_PROJECT", r"\w[\w.:-]*")):
        location = _name_in("GOOGLE_CLOUD_LOCATION") or "global"
        host = f"{location}-aiplatform"
        if location in ("global", "us", "eu"):
            host = "aiplatform" if location == "global" else f"aiplatform.{location}.rep"
        path = _VERTEX_PATH.format(project, location)
        return f"https://{host}.googleapis.com{path}"
    return ""


def require_project(provider: Provider, url: str) -> None:
    if provider.name == "vertex" and is_host_of(provider, url) and "/endpoints/" not in url:
        example = "https://aiplatform.googleapis.com" + _VERTEX_PATH.format("PROJECT", "global")
        raise UsageError(f"The address for Vertex is incomplete. Write it as in {example}.")


def aws_region(url: str = "") -> str:
    in_host = re.search(r"\bbedrock-\w+\.([a-z0-9-]+)\.", urlsplit(url).hostname or "")
    return in_host[1] if in_host else _name_in("AWS_REGION") or _name_in("AWS_DEFAULT_REGION")


def _name_in(variable: str, pattern: str = "[a-z0-9-]+") -> str:
    """It becomes part of an address that gets the user's token."""
    name = os.environ.get(variable, "").strip()
    if name and not re.fullmatch(pattern, name):
        raise UsageError(f"{variable} can't be {name!r}. Set it to the id, not the display name.")
    return name


def is_host_of(provider: Provider, url: str) -> bool:
    parts = urlsplit(url)
    is_known = provider.hosts and re.fullmatch(provider.hosts, parts.hostname or "")
    return parts.scheme == "https" and bool(is_known)


def azure_address(url: str, provider: Provider) -> str:
    """The resource's v1 API, from any of its addresses. A gateway's own path is left alone."""
    parts = urlsplit(url)
    if not (is_host_of(provider, url) or "api-version=" in parts.query):
        return url
    root = _AZURE_PATH.sub("", parts.path).rstrip("/")
    return f"{parts.scheme}://{parts.netloc}{root}{provider.url_path}"


def deployment_in(url: str) -> str:
    found = _DEPLOYMENT.search(url)
    return unquote(found[1]) if found else ""
