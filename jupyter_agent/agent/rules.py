"""The `rules` setting: what is allowed, asked about or denied, by tool and by effect."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Literal, cast, get_args

from ..errors import UsageError
from .effects import EffectKind

Verdict = Literal["allow", "ask", "deny"]

_EFFECTS = get_args(EffectKind)
_ON_PATHS = ("create", "overwrite", "delete", "outside", "credentials")
_RULE = re.compile(r"(allow|ask|deny)\s+([\w-]+)(?::\s*(.+))?")


@dataclass(frozen=True)
class Rule:
    verdict: Verdict
    #: A tool's name, or a kind of effect.
    subject: str
    pattern: str

    def covers(self, subject: str, target: str) -> bool:
        return subject == self.subject and fnmatchcase(target, self.pattern or "*")


def parse_rules(text: str, tools: Collection[str]) -> list[Rule]:
    rules = []
    for written in filter(None, map(str.strip, re.split(r"[,\n]", text))):
        found = _RULE.fullmatch(written)
        if not found or (found[3] and found[2] not in _EFFECTS):
            raise UsageError(
                f"The rule {written!r} can't be read. Write allow, ask or deny, and then a "
                "tool, an effect or effect:pattern, as in 'allow network:localhost*'."
            )
        subject, pattern, known = found[2], found[3] or "", [*_EFFECTS, *tools]
        # An unknown name may be another agent's tool, but a misspelt denial must not pass.
        if subject not in known and (near := get_close_matches(subject, known, n=1, cutoff=0.75)):
            raise UsageError(f"The rule {written!r} names nothing. Did you mean {near[0]}?")
        if subject in _ON_PATHS and pattern and not pattern.startswith("*"):
            pattern = os.path.realpath(os.path.expanduser(pattern))
        rules.append(Rule(cast(Verdict, found[1]), subject, pattern))
    return rules


def verdict_on(rules: list[Rule], subject: str, target: str, default: Verdict) -> Verdict:
    """The last rule that fits decides."""
    return next((r.verdict for r in reversed(rules) if r.covers(subject, target)), default)
