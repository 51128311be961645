"""`%agent tools`: listing them, and switching them on and off."""

from difflib import get_close_matches
from fnmatch import filter as matching

from ..agent.tool import Tool
from ..errors import UsageError
from ..user_tools.registry import from_packages
from ..widgets.summary import counted
from .conversation import Conversation

USAGE = "%agent tools [PATTERN]... | on PATTERN... | off PATTERN..."
LINE_CHARACTERS = 110
MAX_LISTED = 100


def tools_command(conversation: Conversation, arguments: str) -> None:
    agent, words = conversation.agent, arguments.replace(",", " ").split()
    switch = words.pop(0) if words[:1] in (["on"], ["off"]) else ""
    if switch and not words:
        raise UsageError(f"Name the tools to switch {switch}. Usage: {USAGE}")
    tools = {held.name: held for held in agent._known_tools()}
    names = [*dict.fromkeys([*tools, *sorted(agent._switched_off)])]
    chosen = [*dict.fromkeys(name for word in words or ["*"] for name in _matches(word, names))]
    if not switch:
        return _list({name: tools.get(name) for name in chosen}, agent._switched_off)
    conversation.refuse_if_running()
    others = agent._switched_off.difference(chosen)
    agent._switched_off = others.union(chosen) if switch == "off" else others
    which = ", ".join(chosen) if len(chosen) <= 10 else counted(len(chosen), "tool")
    print(f"Switched {switch} for this kernel: {which}.")


def _matches(pattern: str, names: list[str]) -> list[str]:
    if found := matching(names, pattern):
        return found
    near = get_close_matches(pattern, names, n=1)
    raise UsageError(
        f"No tool is named {pattern}. "
        + (f"Did you mean {near[0]}?" if near else "%agent tools lists them.")
    )


def _list(tools: dict[str, Tool | None], off: set[str]) -> None:
    shown = [*tools][:MAX_LISTED]
    width = max(map(len, shown))
    for name in shown:
        held = tools[name]
        words = " ".join(held.description.partition("\n\n")[0].split()) if held else ""
        line = f"{'off' if name in off else 'on':3}  {name:{width}}  {words}".rstrip()
        print(line if len(line) <= LINE_CHARACTERS else line[: LINE_CHARACTERS - 1] + "…")
    if len(tools) > len(shown):
        print(f"And {len(tools) - len(shown):,} more. Narrow the list, as in: %agent tools sales*")
    for fault in from_packages()[1]:
        print(fault)
