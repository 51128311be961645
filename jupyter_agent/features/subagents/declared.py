"""The files that declare sub-agents, and which of them a request is for. No model is asked."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from ...base.front_matter import BrokenFileError, Declaration, read_declaration
from ...base.ranking import Index, terms

FIELDS = ("name", "description", "keywords", "model", "temperature", "max_steps", "tools")

#: From here on, the whole request is handed over. One keyword is enough, if no other agent has one.
CONFIDENT = 0.6
# A keyword is the user's own choice. A description only hints, however much of it matches.
KEYWORD, DESCRIPTION_TERM, DESCRIPTION_AT_MOST = 1.6, 0.3, 0.9


@dataclass(frozen=True)
class Declared:
    """What is left empty is as the parent has it."""

    name: str
    description: str
    instructions: str
    keywords: tuple[str, ...]
    model: str
    temperature: float | None
    max_steps: int | None
    tools: tuple[str, ...] | None
    source: Declaration


def read_agents(folders: Iterable[Path]) -> tuple[dict[str, Declared], list[str]]:
    """By name, and a line on each file that is broken."""
    agents, faults = {}, []
    for path in (path for folder in folders for path in sorted(folder.glob("*.md"))):
        try:
            agent = _read(path, path.stat().st_mtime_ns if path.exists() else 0)
            agents[agent.name] = agent
        except BrokenFileError as error:
            faults.append(f"A sub-agent was not loaded. {error}")
    return agents, faults


@lru_cache(maxsize=256)
def _read(path: Path, modified: int) -> Declared:
    file = read_declaration(path)
    for field in map(str, file.fields):
        # Other programs have fields of their own, but a misspelt `tools` would allow all.
        if field not in FIELDS and (near := get_close_matches(field, FIELDS, n=1, cutoff=0.55)):
            raise file.fault(field, f"there is no field {field}. Did you mean {near[0]}?")
    name = file.text("name") or path.stem
    if not re.fullmatch(r"[\w-]{1,64}", name):
        raise file.fault("name", "a name is one word of letters, digits, '_' and '-'.")
    temperature, steps = file.fields.get("temperature"), file.fields.get("max_steps")
    if temperature is not None and not (
        type(temperature) in (int, float) and 0 <= temperature <= 2
    ):
        raise file.fault("temperature", "temperature must be a number from 0 to 2.")
    if steps is not None and not (type(steps) is int and steps >= 1):
        raise file.fault("max_steps", "max_steps must be a whole number, 1 or more.")
    return Declared(
        name=name,
        description=" ".join(file.text("description", required=True).split()),
        instructions=file.body.strip(),
        keywords=tuple(file.words("keywords")),
        model=file.text("model").removeprefix("inherit"),
        temperature=temperature,
        max_steps=steps,
        tools=tuple(file.words("tools")) if "tools" in file.fields else None,
        source=file,
    )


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
