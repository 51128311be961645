"""The addresses of Azure, Bedrock and Vertex, where each customer or region has its own."""

import configparser
import os
import re
from urllib.parse import unquote, urlsplit

from ..base.errors import UsageError
from .providers import Provider

_ID = "[a-z0-9-]+"
_VERTEX_PATH = "/v1/projects/{}/locations/{}/endpoints/openapi"
_DEPLOYMENT = re.compile(r"/openai/deployments/([^/?#]+)")
# What follows the resource's address in the forms that Azure's portal and samples show.
_AZURE_PATH = re.compile(r"/(openai|anthropic|models|api/projects)(/.*)?$")


def regional_address(provider: Provider) -> str:
    """From the settings that the cloud's own tools read. "" if there are none."""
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
    if in_host:
        return in_host[1]
    return _name_in("AWS_REGION") or _name_in("AWS_DEFAULT_REGION") or _profile_region()


def _profile_region() -> str:
    """Read as botocore does, which a user with a key may not have."""
    profile = os.environ.get("AWS_DEFAULT_PROFILE") or os.environ.get("AWS_PROFILE") or "default"
    in_config = ["default"] if profile == "default" else []
    in_config += [f"profile {profile}", f'profile "{profile}"']
    for variable, usual, sections in (
        ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", [profile]),
        ("AWS_CONFIG_FILE", "~/.aws/config", in_config),
    ):
        path = os.path.expanduser(os.environ.get(variable) or usual)
        parser = configparser.RawConfigParser()
        try:
            parser.read(path)
        except (configparser.Error, UnicodeError):
            # The error quotes a line, which may hold a key.
            raise UsageError(f"{path} can't be read. Fix it, or set AWS_REGION.") from None
        for section in sections:
            if region := parser.get(section, "region", fallback=""):
                return _checked(region, f"The region in {path}")
    return ""


def _name_in(variable: str, pattern: str = _ID) -> str:
    return _checked(os.environ.get(variable, "").strip(), variable, pattern)


def _checked(name: str, source: str, pattern: str = _ID) -> str:
    """The name becomes part of an address that gets the user's token."""
    if name and not re.fullmatch(pattern, name):
        raise UsageError(f"{source} can't be {name!r}. Set it to the id, not the display name.")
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
