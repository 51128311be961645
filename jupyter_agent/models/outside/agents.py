"""The agents that `acp:NAME` can name: those that we know, and those of the setting `agents`."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...base.errors import AgentError, UsageError
from ...base.settings import Settings
from . import launches

PREFIX = "acp:"


@dataclass(frozen=True)
class OutsideAgent:
    name: str
    command: tuple[str, ...]
    package: str = ""
    login: str = ""
    launch: Callable[[launches.Target], launches.Launch] = launches.plain
    #: A piece of its reply that starts so is a notice of its own, and not its model's words.
    notice: str = ""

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
        return [os.path.abspath(program), *self.command[1:]]


KNOWN = {
    agent.name: agent
    for agent in (
        OutsideAgent(
            "claude",
            ("claude-agent-acp",),
            "@agentclientprotocol/claude-agent-acp",
            "claude-agent-acp --cli auth login",
            launches.claude,
        ),
        OutsideAgent(
            "codex",
            ("codex-acp",),
            "@agentclientprotocol/codex-acp",
            "codex-acp login",
            launches.codex,
        ),
        OutsideAgent(
            "gemini", ("gemini", "--acp"), "@google/gemini-cli", "gemini", launches.gemini
        ),
        OutsideAgent(
            "copilot",
            ("copilot", "--acp"),
            "@github/copilot",
            "copilot login",
            launches.copilot,
            notice="Info: ",
        ),
        OutsideAgent(
            "opencode", ("opencode", "acp"), "opencode-ai", "opencode auth login", launches.opencode
        ),
    )
}


def all_agents(settings: Settings) -> dict[str, OutsideAgent]:
    """A known agent that is given another command keeps its launch."""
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
