"""Leaving out of the news of variables what the model already knows."""

import json
import re
from collections.abc import Mapping, Sequence

from .description import Description
from .focus import Focus

LEAST_SHARED_LINES = 5


def is_plain_from(step: Focus, name: str, found: Description) -> bool:
    """Whether the model has just written the import or the definition of this name."""
    if not (found.head.startswith(("module ", "function(")) or found.head == "class"):
        return False
    statement = rf"(?m)^(import|from \S+ import|def|class) ([^\n#(;]*[ ,])?{re.escape(name)}\b"
    return step.is_call and bool(re.search(statement, step.text))


def without_repeats(lines: Sequence[str], unchanged: Mapping[str, str]) -> list[str]:
    """A frame that has all the columns of a known one refers to that for those that read alike.

    `unchanged` has the facts of the variables that this news says nothing of.
    """
    blocks: list[list[str]] = []
    for line in lines:
        if line.startswith("  ") and blocks:
            blocks[-1].append(line)
        else:
            blocks.append([line])
    return [line for block in blocks for line in _referring(block, unchanged)]


def _referring(block: list[str], unchanged: Mapping[str, str]) -> list[str]:
    if len(block) <= LEAST_SHARED_LINES or block[-1].endswith("the others as before"):
        return block
    text, best, shared = "\n".join(block), "", set[str]()
    for name, fact in unchanged.items():
        parts = json.loads(fact)[1] if fact else {}
        same = set(parts.values()).intersection(block)
        if len(same) > len(shared) and all(f"\n  {part} " in text for part in parts):
            best, shared = name, same
    if len(shared) < LEAST_SHARED_LINES:
        return block
    head, *rest = (line for line in block if line not in shared)
    return [
        head,
        f"  has the columns of {best}, which read the same" + ", but for:" * bool(rest),
        *rest,
    ]
