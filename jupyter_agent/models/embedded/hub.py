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

ATTEMPTS = 4
CHUNK_BYTES = 1 << 18
REPORT_SECONDS = 0.25
TIMEOUTS = (10, 120)  # To connect, and between bytes.


class HubError(AgentError):
    """The hub can't be reached, or doesn't serve what was asked for."""


@dataclass(frozen=True)
class HubFile:
    repo: str
    path: str
    size: int
    sha256: str | None


def host() -> str:
    return urlsplit(_endpoint()).hostname or ""


def readable_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def list_files(repo: str) -> list[HubFile]:
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise HubError(f"{repo} isn't downloaded, and HF_HUB_OFFLINE is set")
    try:
        with _get(f"api/models/{quote(repo)}/tree/main", repo) as response:
            return [
                HubFile(repo, entry["path"], entry["size"], entry.get("lfs", {}).get("oid"))
                for entry in response.json()
                if entry["type"] == "file"
            ]
    except (ValueError, KeyError, TypeError):
        raise HubError(f"{host()} sent no list of files for {repo}") from None
    except requests.RequestException:
        raise HubError(f"{host()} can't be reached") from None


def download(file: HubFile, target: Path) -> Generator[Event, None, None]:
    """Fetch `file`, resuming any earlier attempt."""
    if target.exists():
        return
    partial = partial_path(target)
    partial.touch()
    failures, furthest = 0, partial.stat().st_size
    while partial.stat().st_size < file.size:
        with suppress(requests.RequestException):
            yield from _append(file, partial)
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
    headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"} if start else {}
    if token := os.environ.get("HF_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    response = requests.get(f"{_endpoint()}/{path}", headers=headers, stream=True, timeout=TIMEOUTS)
    if not response.ok:
        response.close()
        if response.status_code >= 500 or response.status_code == 429:  # Worth retrying.
            response.raise_for_status()
        raise HubError(f"{host()} doesn't serve {repo} (status {response.status_code})")
    return response


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
