"""Tab completion of the magics' flags and commands."""

import re
from typing import Any

from IPython.core import completer

from ...analyst.kernel.internals import Shell

COMMANDS = (
    *("load", "undo", "fix", "check", "why", "export", "context", "cost", "status", "reset"),
    *("tools", "skills", "mcp", "remember", "trust", "help"),
)

_LINE = re.compile(r"\s*(%%?agent)\s+(.*\s)?(\S*)")


def add_completion(shell: Shell) -> None:
    if hasattr(completer, "context_matcher"):
        shell.Completer.custom_matchers.append(completer.context_matcher()(agent_matcher))
    else:  # Before IPython 8.6. A hook can't hide Python's own completions.
        shell.set_hook("complete_command", _agent_hook, re_key=r"\s*%%?agent\s")


def agent_matcher(context: Any) -> Any:
    typed, words = _complete(context.text_until_cursor)
    return {
        "completions": [completer.SimpleCompletion(word, type="param") for word in words],
        "suppress": bool(words),
        "matched_fragment": typed,
    }


def _agent_hook(shell: Shell, event: Any) -> list[str]:
    return _complete(event.text_until_cursor)[1]


def _complete(text: str) -> tuple[str, list[str]]:
    """The word that is being typed at the end of `text`, and what it may become."""
    found = _LINE.fullmatch(text.rpartition("\n")[2])
    if not found:
        return "", []
    return found[3], _completions(found[1], (found[2] or "").split(), found[3])


def _completions(magic: str, before: list[str], typed: str) -> list[str]:
    from .flags import EXPORT_USAGE, LOAD_USAGE, USAGE

    usages = {"load": LOAD_USAGE, "export": EXPORT_USAGE}
    usage = USAGE if magic == "%%agent" else usages.get(before[0], "") if before else ""
    flags = dict(re.findall(r"\[(--[\w-]+) ?([\w|]*)", usage))
    if magic == "%agent" and not before:
        words = list(COMMANDS)
    elif before and flags.get(before[-1]):
        words = flags[before[-1]].split("|") if "|" in flags[before[-1]] else []
    else:
        words = list(flags) if typed.startswith("-") or (magic == "%%agent" and not typed) else []
    return [word for word in words if word.startswith(typed)]
