"""Which sub-agent a request is for, and how sure that is. No model is asked."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..ranking import Index, terms
from .declared import Declared

#: From here on, the whole request is handed over. One keyword is enough, if no other agent has one.
CONFIDENT = 0.6
# A keyword is her own word on it. A description only hints, however much of it matches.
KEYWORD, DESCRIPTION_TERM, DESCRIPTION_AT_MOST = 1.6, 0.3, 0.9


@dataclass(frozen=True)
class Route:
    agent: str
    confidence: float


def route(request: str, agents: Mapping[str, Declared]) -> Route | None:
    asked = f" {' '.join(terms(request))} "
    hits = Index({name: f"{name} {a.description}" for name, a in agents.items()}).search(request)
    evidence = {h.key: min(len(h.terms) * DESCRIPTION_TERM, DESCRIPTION_AT_MOST) for h in hits}
    for name, agent in agents.items():
        phrases = {" ".join(terms(keyword)) for keyword in agent.keywords} - {""}
        if found := sum(f" {phrase} " in asked for phrase in phrases):
            evidence[name] = evidence.get(name, 0) + found * KEYWORD
    if not evidence:
        return None
    best, second, *_ = [*sorted(evidence.values(), reverse=True), 0]
    name = max(evidence, key=evidence.__getitem__)
    return Route(name, (1 - 0.5**best) * best / (best + second))
