"""The user's config folder, the project's folder, and whether the user trusts the project.

A project may have been downloaded. So files that can choose a model or start a program
(sub-agents, skills, MCP servers) are read from it only after the user has trusted it.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from .errors import AgentError
from .files import atomic_write
from .settings import Settings

VERSION = 1
FOLDER = ".agents"
INSTRUCTIONS = "AGENTS.md"
SERVERS = ".mcp.json"
HOW_TO_TRUST = "If you trust this project, run %agent trust."


def user_folder() -> Path:
    from jupyter_core.paths import jupyter_config_dir

    return Path(jupyter_config_dir(), "jupyter_agent")


def project_root() -> Path:
    """The nearest folder below home that looks like a project, or else the working folder."""
    try:
        here, home = Path.cwd(), Path.home().resolve()  # The working folder has no links either.
    except (FileNotFoundError, RuntimeError):  # The folder was deleted, or there is no home.
        return Path(os.devnull)
    for folder in (here, *here.parents):
        if home.is_relative_to(folder):
            break
        if any((folder / sign).exists() for sign in (FOLDER, INSTRUCTIONS, SERVERS, ".git")):
            return folder
    return here


def is_trusted(settings: Settings) -> bool:
    return settings.trust_project or str(project_root()) in _trusted()


def trusts_servers(settings: Settings) -> bool:
    """Servers are programs, so the user must trust the project again after their file changes."""
    root = project_root()
    return settings.trust_project or _trusted().get(str(root)) == _fingerprint(root)


def folders(name: str, settings: Settings) -> list[Path]:
    """The folders that hold "skills" or "agents". A later folder overrides an earlier one."""
    found = [user_folder() / name]
    if (in_project := project_root() / FOLDER / name).is_dir() and is_trusted(settings):
        found.append(in_project)
    return [folder for folder in found if folder.is_dir()]


def untrusted_notice(name: str, settings: Settings) -> str:
    """A notice for the user, if the project has such a folder and is not trusted."""
    folder = project_root() / FOLDER / name
    is_ignored = folder.is_dir() and not is_trusted(settings)
    return f"{folder} was not read. {HOW_TO_TRUST}" if is_ignored else ""


def set_trust(root: Path, *, trusted: bool) -> None:
    projects = {path: entry for path, entry in _trusted().items() if path != str(root)}
    if trusted:
        projects[str(root)] = _fingerprint(root)
    path = _trust_file()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(json.dumps({"version": VERSION, "projects": projects}, indent=1).encode())
    except OSError as error:
        raise AgentError(
            f"{path} can't be written: {error.strerror}. "
            "Set JUPYTER_CONFIG_DIR to a folder of your own."
        ) from None


def _trust_file() -> Path:
    return user_folder() / "trusted.json"


def _trusted() -> dict[str, Any]:
    try:
        stored = json.loads(_trust_file().read_bytes())
        if stored["version"] > VERSION:
            raise ValueError("a newer jupyter-data-agent wrote it")
        return dict(stored["projects"])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise AgentError(f"{_trust_file()} can't be read: {error}. Fix or remove it.") from None


def _fingerprint(root: Path) -> dict[str, str]:
    servers = root / SERVERS
    return {
        "servers": hashlib.sha256(servers.read_bytes() if servers.is_file() else b"").hexdigest()
    }
