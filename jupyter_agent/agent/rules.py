"""The `rules` setting: what is allowed, asked about or denied, by tool and by effect."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Literal, cast, get_args

from ..base.errors import UsageError
from .effects import EffectKind

Verdict = Literal["allow", "ask", "deny"]

_EFFECTS = get_args(EffectKind)
_IN_SOME_RUNS = ("delegate",)  # Or it would be taken for a misspelt "delete".
_ON_PATHS = ("create", "overwrite", "delete", "outside", "credentials")
_RULE = re.compile(r"(allow|ask|deny)\s+([\w*-]+)(?::\s*(.+))?")


@dataclass(frozen=True)
class Rule:
    verdict: Verdict
    #: A tool's name or a pattern of those, or a kind of effect.
    subject: str
    pattern: str

    def covers(self, subject: str, target: str) -> bool:
        is_tool = subject not in _EFFECTS
        fits = fnmatchcase(subject, self.subject) if is_tool else subject == self.subject
        return fits and fnmatchcase(target, self.pattern or "*")


def parse_rules(text: str, tools: Collection[str] | None) -> list[Rule]:
    """Without `tools`, names are not checked."""
    rules = []
    for written in filter(None, map(str.strip, re.split(r"[,\n]", text))):
        found = _RULE.fullmatch(written)
        if not found or (found[3] and found[2] not in _EFFECTS):
            raise UsageError(
                f"The rule {written!r} can't be read. Write allow, ask or deny, and then a "
                "tool, an effect or effect:pattern, as in 'allow network:localhost*'."
            )
        subject, pattern = found[2], found[3] or ""
        known = [*_EFFECTS, *_IN_SOME_RUNS, *(tools or ())]
        # A server's tools come and go with it, and their names are much alike.
        is_checked = tools is not None and not re.search(r"^mcp__|\*", subject)
        # An unknown name may be another agent's tool, but a misspelt denial must not pass.
        near = is_checked and subject not in known and get_close_matches(subject, known, 1, 0.75)
        if near:
            raise UsageError(f"The rule {written!r} names nothing. Did you mean {near[0]}?")
        if subject in _ON_PATHS and pattern and not pattern.startswith("*"):
            pattern = os.path.realpath(os.path.expanduser(pattern))
        # A bracket, in a folder's name or an address, is no wildcard.
        pattern = pattern.replace("[", "[[]")
        rules.append(Rule(cast(Verdict, found[1]), subject, pattern))
    return rules


def verdict_on(rules: list[Rule], subject: str, target: str, default: Verdict) -> Verdict:
    """The last rule that fits decides."""
    return next((r.verdict for r in reversed(rules) if r.covers(subject, target)), default)
