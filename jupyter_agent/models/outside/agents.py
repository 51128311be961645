"""How each known agent is started, with its own shell and editor off."""

import json
import os
import secrets
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...base.errors import AgentError, UsageError
from ...base.settings import ENV_PREFIX, Settings

PREFIX = "acp:"
#: The name under which an agent knows our MCP server.
SERVER = "kernel"
#: For one call. We end a step ourselves, and the user may take minutes to approve it.
_CALL_MILLISECONDS = 24 * 3600 * 1000


@dataclass(frozen=True)
class OutsideAgent:
    name: str
    command: tuple[str, ...]
    package: str = ""
    login: str = ""
    #: These stay when the setting `agents` gives another command for a known agent.
    flags: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    #: The `_meta` of `session/new`.
    meta: Mapping[str, Any] = field(default_factory=dict)

    def command_line(self) -> list[str]:
        program = shutil.which(os.path.expanduser(self.command[0]))
        if program is None:
            fix = (
                f"Install it with `npm install -g {self.package}`" if self.package else "Install it"
            )
            raise AgentError(
                f"{PREFIX}{self.name} needs the program {self.command[0]}, which isn't on the "
                f"kernel's PATH. {fix}, or give its path in the setting `agents`."
            )
        return [os.path.abspath(program), *self.command[1:], *self.flags]

    def environment(self) -> dict[str, str]:
        """The user's own, where the agent finds its login, less our settings and keys."""
        env = {name: value for name, value in os.environ.items() if not name.startswith(ENV_PREFIX)}
        # Or the calls to our endpoint would go to the company's proxy, with their token.
        direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
        return env | {"no_proxy": direct, "NO_PROXY": direct} | dict(self.env)


_OPENCODE_TOOLS = {"*": "deny", f"{SERVER}_*": "allow", "todowrite": "allow"}
_OPENCODE = {
    # An agent of our own, because the user's permissions for `build` would beat the general ones.
    "default_agent": "notebook",
    "agent": {"notebook": {"mode": "primary", "permission": _OPENCODE_TOOLS}},
    "experimental": {"mcp_timeout": _CALL_MILLISECONDS},
    "share": "disabled",
}

KNOWN = {
    agent.name: agent
    for agent in (
        OutsideAgent(
            "opencode",
            ("opencode", "acp"),
            package="opencode-ai",
            login="opencode auth login",
            env={
                "OPENCODE_CONFIG_CONTENT": json.dumps(_OPENCODE),
                # It always opens an HTTP port, which is open to all without this.
                "OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe(),
            },
        ),
    )
}


def all_agents(settings: Settings) -> dict[str, OutsideAgent]:
    added = {
        name: replace(KNOWN.get(name, OutsideAgent(name, ())), command=tuple(command))
        for name, command in settings.agents.items()
    }
    return KNOWN | added


def find_agent(name: str, settings: Settings) -> OutsideAgent:
    agents = all_agents(settings)
    if name not in agents:
        raise UsageError(
            f"There is no agent {name!r}. Write {PREFIX}NAME, with one of {', '.join(agents)}, "
            "or add its command to the setting `agents`."
        )
    return agents[name]


def installed_agents(settings: Settings) -> list[str]:
    """As --model takes them."""
    agents = all_agents(settings).values()
    return [PREFIX + one.name for one in agents if shutil.which(os.path.expanduser(one.command[0]))]
