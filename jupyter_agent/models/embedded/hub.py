"""Listing and downloading files from Hugging Face, or the mirror in HF_ENDPOINT.

huggingface_hub throws a partial download away, and these files take many minutes.
"""

import os
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

import requests

from ...agent.events import Event, Progress
from ...base.errors import AgentError
from ...base.files import checksum
from ...base.http_session import BlockedError, Session
from ...base.secrets import remember

ATTEMPTS = 4
CHUNK_BYTES = 1 << 18
REPORT_SECONDS = 0.25
TIMEOUTS = (10, 120)  # To connect, and between bytes.


class HubError(AgentError):
    """The hub can't be reached, or doesn't serve what was asked for."""


class HubAccessError(HubError):
    """A proxy, a certificate or a missing permission is in the way. The message has the fix."""


@dataclass(frozen=True)
class HubFile:
    repo: str
    path: str
    size: int
    sha256: str | None


def host() -> str:
    return urlsplit(endpoint()).hostname or ""


def readable_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def list_files(repo: str) -> list[HubFile]:
    if _is_on("HF_HUB_OFFLINE"):
        raise HubError(f"{repo} isn't downloaded, and HF_HUB_OFFLINE is set")
    files: list[HubFile] = []
    query, asked = "recursive=true", set()
    try:
        while query and query not in asked:
            asked.add(query)
            with _get(f"api/models/{quote(repo)}/tree/main?{query}", repo) as response:
                files += [
                    HubFile(repo, entry["path"], entry["size"], entry.get("lfs", {}).get("oid"))
                    for entry in response.json()
                    if entry["type"] == "file"
                ]
            # Only its query, because a mirror's link may name the hub that it mirrors.
            query = urlsplit(response.links.get("next", {}).get("url", "")).query
        return files
    except BlockedError as error:
        raise HubAccessError(str(error)) from None
    except (ValueError, KeyError, TypeError):
        raise HubError(f"{host()} sent no list of files for {repo}") from None
    except requests.RequestException:
        raise HubError(f"{host()} can't be reached") from None


def download(file: HubFile, target: Path) -> Generator[Event, None, None]:
    """Fetch `file`, resuming any earlier attempt."""
    if target.exists():
        return
    partial = partial_path(target)
    partial.parent.mkdir(parents=True, exist_ok=True)
    partial.touch()
    failures, furthest = 0, partial.stat().st_size
    while partial.stat().st_size < file.size:
        try:
            with suppress(requests.RequestException):
                yield from _append(file, partial)
        except BlockedError as error:  # A proxy may allow the hub, but not the host of its files.
            if failures + 1 == ATTEMPTS:
                raise HubAccessError(str(error)) from None
        if (size := partial.stat().st_size) > furthest:
            failures, furthest = 0, size
            continue
        failures += 1
        if failures == ATTEMPTS:
            raise HubError(
                f"the download of {file.path} broke off at {readable_size(size)} of "
                f"{readable_size(file.size)}, and will go on from there next time"
            )
        time.sleep(0.2 * 2**failures)
    yield Progress(text=f"Checking {file.path}")
    if partial.stat().st_size != file.size or file.sha256 not in (None, checksum(partial)):
        partial.unlink()
        raise HubError(f"{file.path} arrived damaged and was deleted, so try again")
    partial.replace(target)


def partial_path(target: Path) -> Path:
    return target.with_name(target.name + ".part")


def _append(file: HubFile, partial: Path) -> Generator[Event, None, None]:
    path = f"{quote(file.repo)}/resolve/main/{quote(file.path)}"
    response = _get(path, file.repo, start=partial.stat().st_size)
    # A server that ignores the range sends the whole file.
    with response, partial.open("ab" if response.status_code == 206 else "wb") as out:
        reported = 0.0
        for chunk in response.iter_content(CHUNK_BYTES):
            out.write(chunk)
            if out.tell() > file.size:
                return
            if time.monotonic() - reported > REPORT_SECONDS:
                reported = time.monotonic()
                yield Progress(
                    text=f"Downloading {file.path} ({readable_size(file.size)})",
                    fraction=out.tell() / file.size,
                )


def _get(path: str, repo: str, start: int = 0) -> requests.Response:
    url, token = f"{endpoint()}/{path}", _token()
    response = _request(url, token, start)
    is_token_refused = bool(token) and response.status_code == 401
    if is_token_refused:  # An expired login must not keep a public model away.
        response.close()
        response = _request(url, "", start)
    if response.ok:
        return response
    response.close()
    status = response.status_code
    if status >= 500 or status == 429:  # Worth retrying.
        response.raise_for_status()
    if response.headers.get("X-Error-Code") == "GatedRepo":
        terms = f"Accept its terms at {_page(repo)}"
        if token and not is_token_refused:
            raise HubAccessError(f"{repo} is gated, and your token has no access to it. {terms}.")
        login = "your token was refused" if token else "you aren't logged in"
        raise HubAccessError(
            f"{repo} is gated, and {login}. {terms}, and run `hf auth login` or set HF_TOKEN."
        )
    # The hub answers alike for a repository that is private and one that doesn't exist.
    hint = "; if it is private, run `hf auth login` or set HF_TOKEN" if status == 401 else ""
    raise HubError(f"{host()} doesn't serve {repo} (status {status}{hint})")


def _request(url: str, token: str, start: int) -> requests.Response:
    headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"} if start else {}
    if token:
        headers["Authorization"] = (
            f"Bearer {token}"  # requests drops it on the way to another host.
        )
    return Session().get(url, headers=headers, stream=True, timeout=TIMEOUTS)


def _token() -> str:
    """Found where huggingface_hub looks for it."""
    token = os.environ.get("HF_TOKEN") or os.environ.get("HUGGING_FACE_HUB_TOKEN") or ""
    if not token and not _is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        home = os.environ.get("HF_HOME") or f"{cache}/huggingface"
        path = os.environ.get("HF_TOKEN_PATH") or f"{home}/token"
        with suppress(OSError, ValueError):
            token = Path(os.path.expandvars(os.path.expanduser(path))).read_text("ascii")
    token = "".join(token.split())
    remember([token])
    return token


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "yes", "on")


def _page(repo: str) -> str:
    """On the hub itself, because a mirror can't grant access."""
    return f"https://huggingface.co/{repo}"


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
