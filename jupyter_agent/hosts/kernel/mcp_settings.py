"""The settings of an MCP client's call, which neither its own code nor a restart may loosen."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ...base.errors import AgentError
from ...base.metadata import Cell, own_marker
from ...base.settings import Settings, load_settings
from ...safety.privacy.level import strictest
from .context import next_settings
from .conversation import Conversation

_GUARDED = ("approve", "rules", "privacy")
_SETS_PRIVACY = re.compile(
    r"(?m)^[^#\n]*(?:JupyterAgent\.privacy|JUPYTER_AGENT_PRIVACY)\W+(full|schema|local)\b"
)
_LOCAL = (
    "Privacy is local, so nothing was run: we can't check where this client sends what it gets. "
    "Only the user can change that."
)


class ClientSettings:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        #: For each setting that a call's own code has changed: its value before, and after.
        self._changed: dict[str, tuple[str, str]] = {}

    def for_call(self, cells: list[Cell], least_privacy: str) -> Settings:
        settings, now = next_settings(self._conversation, cells, {}), load_settings()
        self._changed = {k: v for k, v in self._changed.items() if getattr(now, k) == v[1]}
        # A client may call before the user's cell that sets the level has run.
        users = (c["source"] for c in cells if c["cell_type"] == "code" and not own_marker(c))
        levels = [settings.privacy, least_privacy, *_SETS_PRIVACY.findall("\n".join(users))[-1:]]
        for name, (before, after) in self._changed.items():
            if name == "privacy":
                levels.append(before)
            elif after != "all":
                setattr(settings, name, before)
        settings.privacy = strictest(*levels)
        if settings.privacy == "local":
            raise AgentError(_LOCAL)
        return settings

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A step that runs `%config JupyterAgent.approve = "none"` must not approve the next."""
        before = load_settings()
        try:
            yield
        finally:
            now = load_settings()
            for name in (name for name in _GUARDED if getattr(now, name) != getattr(before, name)):
                first = self._changed.get(name, [getattr(before, name)])[0]
                self._changed[name] = first, getattr(now, name)
