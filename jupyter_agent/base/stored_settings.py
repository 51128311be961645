"""The model and the keys that were chosen in the panel.

The server keeps them in a file. A kernel reads that file if it is on the same machine, and is
otherwise sent a copy, which it keeps in memory only.
"""

import json
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .errors import AgentError
from .files import atomic_write
from .project import user_folder
from .secrets import remember

VERSION = 1
CUSTOM_NAME = "custom"
KEY_SOURCE = "the key in the panel's settings"


@dataclass(frozen=True)
class Account:
    """What was entered for one provider. Its `key` is only ever sent to `key_url`."""

    base_url: str = ""
    key: str = field(default="", repr=False)
    key_url: str = ""


@dataclass(frozen=True)
class Stored:
    provider: str = ""
    model: str = ""
    accounts: Mapping[str, Account] = field(default_factory=dict)
    #: Lets a kernel check whether its local file is the one that the server sent a copy of.
    id: str = ""

    @property
    def spec(self) -> str:
        """As `--model` takes it, or "" if nothing was chosen."""
        is_whole = self.provider in ("", "embedded") and not self.model
        return self.provider if is_whole else f"{self.provider}:{self.model}"

    def account(self, provider: str) -> Account:
        return self.accounts.get(provider, Account())

    def key_for(self, provider: str, url: str) -> str:
        accounts = (self.account(provider), self.account(CUSTOM_NAME))
        return next((one.key for one in accounts if one.key and one.key_url == url), "")

    def to_json(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self)}


_received = Stored()


def store_path() -> Path:
    # Under this name, the guard asks before a step reads it.
    return user_folder() / "credentials.json"


def read_store() -> Stored:
    path = store_path()
    try:
        return _from_json(json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return Stored()
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise AgentError(
            f"The panel's settings in {path} can't be read: {cause}. "
            "Fix the file, or remove it and choose the model again."
        ) from None


def write_store(stored: Stored) -> None:
    path = store_path()
    data = stored.to_json() | {"id": stored.id or uuid.uuid4().hex}
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(path, secret=True) as file:
            file.write(json.dumps(data, indent=1).encode())
    except (OSError, RuntimeError) as error:  # RuntimeError: the file can't be made private.
        raise AgentError(
            f"The settings can't be saved in {path.parent}: {error}. "
            "Set JUPYTER_CONFIG_DIR to a folder of your own, and start Jupyter again."
        ) from None


def receive(request: Mapping[str, Any]) -> dict[str, Any]:
    """In a kernel: keeps the copy that the server sent."""
    global _received
    _received = _from_json(request["stored"])
    return {"received": True}


def current_store() -> Stored:
    """Prefers the server's own file, because a copy may have a key that was removed since."""
    if not _received.id:
        return read_store()
    try:
        local = read_store()
    except AgentError:
        return _received
    return local if local.id == _received.id else _received


def _from_json(data: Any) -> Stored:
    """No error message quotes `data`, which has keys in it."""
    try:
        if data["version"] > VERSION:
            raise ValueError("a newer jupyter-data-agent wrote them, so upgrade this one")
        accounts = {name: Account(**entry) for name, entry in data["accounts"].items()}
        stored = Stored(data["provider"], data["model"], accounts, data["id"])
        texts = [text for account in accounts.values() for text in vars(account).values()]
        if not all(isinstance(text, str) for text in (stored.provider, stored.model, *texts)):
            raise TypeError
    except (TypeError, KeyError, AttributeError):
        raise ValueError("they are not in the form that the panel writes") from None
    remember(account.key for account in accounts.values())
    return stored
