"""The tool that fetches the others, so that a request carries only the schemas in use."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate

from ...agent.model import ToolSchema
from ...agent.observations import shorten
from ...agent.tool import Tool, ToolResult
from ...base.ranking import Index

#: What the schemas of other people's tools may take of a request.
BUDGET = 2300
MAX_PICKED = 8
#: For the names of the next best, which cost a tenth of their schemas.
NAMES_BUDGET = 600


class MoreTools(Tool):
    """Our own rare tools are listed by name. The user's and servers' are sent if they are few,
    and are otherwise picked for each request, or searched for.
    """

    _kind, _is_evidence, _is_everyday = "looks", False, True

    def __init__(self) -> None:
        super().__init__(self._fetch, name="more_tools")
        self._search_elsewhere: Callable[[str], Iterable[str]] = lambda words: ()
        self._named: list[str] = []
        #: The tools among which a request's are picked.
        self.many: dict[str, Tool] = {}
        self._fetched: set[str] = set()
        self._picked: set[str] = set()
        self._next_best: list[str] = []

    def stock(self, tools: Iterable[Tool], search: Callable[[str], Iterable[str]]) -> None:
        """`search` gives lines on the notes and the skills that suit some words."""
        self._search_elsewhere = search
        rare = [held for held in tools if not held._is_everyday]
        others = [held for held in rare if not held._is_ours]
        self._named = [held.name for held in rare if held._is_ours]
        self.many = {} if len(_fitting(others)) == len(others) else {t.name: t for t in others}
        self._describe()

    def _describe(self) -> None:
        others = [name for name in self._next_best if name in self.many]
        search = f" Or search {len(self.many):,} by keywords." if self.many else ""
        self.description = f"Get one of: {' '.join(self._named + others)}.{search}"
        self.__dict__.pop("schema", None)

    def ranked(self, words: str) -> list[str]:
        index = _index(tuple((name, _words_of(held)) for name, held in self.many.items()))
        spelled = [word for word in re.findall(r"[\w-]+", words) if re.search(r"[_-]", word)]
        names = [*spelled, *(hit.key for hit in index.search(words, loosely=True))]
        return [name for name in dict.fromkeys(names) if name in self.many]

    def pick(self, names: Sequence[str], beside: Sequence[Tool] = ()) -> None:
        """The last request's are dropped only for new ones, which change the request anyway."""
        picked = {held.name for held in self._best(names, beside)}
        if not picked <= self._picked or not self._next_best:
            is_short = len(", ".join(self.many)) <= NAMES_BUDGET
            rest = [name for name in (self.many if is_short else names) if name not in picked]
            sizes = accumulate(len(name) + 2 for name in rest)
            self._next_best = [
                n for n, size in zip(rest, sizes, strict=True) if size <= NAMES_BUDGET
            ]
            self._picked = picked
            self._describe()

    def offered(self, tools: Iterable[Tool], called: Iterable[str]) -> list[ToolSchema]:
        """A tool also counts as fetched once it was `called` by its name alone."""
        self._fetched = self._fetched | set(called)
        held_back = {*self._named, *self.many} - self._fetched - self._picked
        is_needed = bool(self._named or self.many)
        return [t.schema for t in tools if t.name not in held_back and (is_needed or t is not self)]

    def cleanup(self) -> None:
        self._fetched, self._picked, self._next_best = set(), set(), []

    def _best(self, names: Sequence[str], beside: Sequence[Tool] = ()) -> Sequence[Tool]:
        """Those that go `beside` them, such as `plan`, take their share of the budget first."""
        tools = [self.many[name] for name in names if name in self.many][:MAX_PICKED]
        return _fitting([*beside, *tools])[len(beside) :] or tools[:1]

    def _fetch(self, name: str) -> ToolResult:
        """Get a tool by its name, or search the tools, notes and skills."""
        words = re.findall(r"[\w-]+", name)
        found = [word for word in words if word in self._named or word in self.many]
        lines: list[str] = []
        if len(found) < len(words):
            found += [held.name for held in self._best(self.ranked(name)) if held.name not in found]
            lines += self._search_elsewhere(name)
        if not found and not lines:
            return ToolResult.said(f"Nothing was found. {self.description}", failed=True)
        self._fetched = self._fetched | set(found)
        now = [f"You can now call {', '.join(found)}."] if found else []
        return ToolResult.said("\n".join(now + lines))


def _fitting(tools: Sequence[Tool]) -> Sequence[Tool]:
    """As many from the start as the budget holds."""
    room = BUDGET
    for position, held in enumerate(tools):
        # With what a wire API puts around each.
        if (room := room - len(json.dumps(vars(held.schema))) - 40) < 0:
            return tools[:position]
    return tools


def _words_of(tool: Tool) -> str:
    summary, _, rest = tool.description.partition("\n")
    arguments = " ".join(parameter.name for parameter in tool._parameters)
    return f"{tool.name} {summary} " * 2 + f"{shorten(rest, 1000)} {arguments}"


@lru_cache(maxsize=2)
def _index(texts: tuple[tuple[str, str], ...]) -> Index:
    return Index(dict(texts))
