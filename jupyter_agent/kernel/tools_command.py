"""`%agent tools`: listing them, and switching them on and off."""

from difflib import get_close_matches
from fnmatch import fnmatchcase

from ..agent.switches import Switches
from ..agent.tool import Tool
from ..errors import UsageError
from ..phrases import clipped, counted
from ..user_tools.registry import from_packages
from .conversation import Conversation

USAGE = "%agent tools [PATTERN]... | on PATTERN... | off PATTERN..."
LINE_CHARACTERS = 110
MAX_LISTED = 100


def tools_command(conversation: Conversation, arguments: str) -> None:
    agent, words = conversation.agent, arguments.replace(",", " ").split()
    switch = words.pop(0) if words[:1] in (["on"], ["off"]) else ""
    if switch and not words:
        raise UsageError(f"Name the tools to switch {switch}. Usage: {USAGE}")
    conversation.refuse_if_running()
    known = agent._known_tools()
    names = [held.name for held in known]
    chosen = [held for held in known if any(fnmatchcase(held.name, w) for w in words or ["*"])]
    # No error: a server's tools, say, are known only once a prompt has connected to it.
    for word in (word for word in words if not any(fnmatchcase(name, word) for name in names)):
        near = get_close_matches(word, names, n=1)
        later = f" One that comes later will be {switch}." * bool(switch)
        print(f"No tool is named {word} now.{later}", *(f"Did you mean {name}?" for name in near))
    if not switch:
        return _list(chosen, agent._switches)
    for word in words:
        agent._switches.set(word, on=switch == "on")
    which = ", ".join(t.name for t in chosen) if len(chosen) <= 10 else counted(len(chosen), "tool")
    if chosen:
        print(f"Switched {switch} for this kernel: {which}.")


def _list(tools: list[Tool], switches: Switches) -> None:
    shown = tools[:MAX_LISTED]
    width = max((len(held.name) for held in shown), default=0)
    for held in shown:
        words = " ".join(held.description.partition("\n\n")[0].split())
        line = f"{'on' if switches.is_on(held.name) else 'off':3}  {held.name:{width}}  {words}"
        print(clipped(line, LINE_CHARACTERS).rstrip())
    if len(tools) > len(shown):
        print(f"And {len(tools) - len(shown):,} more. Narrow the list, as in: %agent tools sales*")
    for fault in from_packages()[1]:
        print(fault)
