"""Tab completion of the magics' flags and commands, in every front end."""

import re

from IPython.core.completer import (
    CompletionContext,
    SimpleCompletion,
    SimpleMatcherResult,
    context_matcher,
)

COMMANDS = (
    "load",
    "undo",
    "fix",
    "why",
    "export",
    "context",
    "cost",
    "status",
    "reset",
    "tools",
    "remember",
    "trust",
    "help",
)


@context_matcher()  # type: ignore[untyped-decorator]
def agent_matcher(context: CompletionContext) -> SimpleMatcherResult:
    line = context.text_until_cursor.rpartition("\n")[2]
    found = re.fullmatch(r"\s*(%%?agent)\s+(.*\s)?(\S*)", line)
    words = _words(found[1], (found[2] or "").split(), found[3]) if found else []
    return {
        "completions": [SimpleCompletion(word, type="param") for word in words],
        "suppress": bool(words),
        "matched_fragment": found[3] if found else "",
    }


def _words(magic: str, before: list[str], typed: str) -> list[str]:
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
