"""The model's part: it writes SQL under a grammar that admits only the draft's candidates.

A small model has read far more SQL than tool calls, and SQL is the shortest way to say it.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...agent.messages import Message
from . import cues
from .draft import Draft, UnfitError
from .pairs import with_pair
from .query import Column, Condition, Measure, Query
from .unknown import unexplained
from .words import parts_of

LISTED_COLUMNS = 30

SYSTEM = "Translate each question into one SQL query on the tables given."
_EXAMPLES = {
    "flights(origin, airline, delay_min, seats, km, price, cancelled, landed_at)\n"
    "airlines(airline, alliance, fleet)": [
        ("How far is a flight on average?", "SELECT AVG(km) FROM flights;"),
        ("Which carrier flies the most?", "SELECT airline, COUNT(*) FROM flights;"),
        ("How many journeys were called off?", "SELECT COUNT(*) FROM flights WHERE cancelled = 1;"),
        ("Which airport is the most expensive?", "SELECT origin, AVG(price) FROM flights;"),
        ("How many carriers do we know of?", "SELECT COUNT(*) FROM airlines;"),
        ("distance flown per alliance", "SELECT alliance, SUM(km) FROM flights;"),
    ],
    "loans(branch, genre, pages, fine, reader_age, returned_on)": [
        ("How many books were lent?", "SELECT COUNT(*) FROM loans;"),
        ("Which library takes the most money?", "SELECT branch, SUM(fine) FROM loans;"),
        ("typical length for kids under 9", "SELECT AVG(pages) FROM loans WHERE reader_age < 9;"),
        ("How many are still out?", "SELECT COUNT(*) FROM loans WHERE returned_on IS NULL;"),
    ],
}
_FUNCTIONS = {"mean": "AVG", "std": "STDDEV", "var": "VARIANCE", "correlation": "CORR"}
_TESTS = {"==": "=", "missing": "IS NULL", "present": "IS NOT NULL", "contains": "LIKE"}


def _turns(tables: str, pairs: Sequence[tuple[str, str]]) -> list[Message]:
    texts = [text for pair in pairs for text in pair]
    texts[0] = f"{tables}\n\n{texts[0]}"
    return [Message(("user", "assistant")[i % 2], text) for i, text in enumerate(texts)]


#: It never changes, so the engine reads it once.
OPENING = [
    Message("system", SYSTEM),
    *(message for tables, pairs in _EXAMPLES.items() for message in _turns(tables, pairs)),
]


@dataclass
class Form:
    """The reply, part by part. Each part maps the texts that it admits to their meanings."""

    draft: Draft
    parts: list[Mapping[str, Any]]

    @property
    def is_open(self) -> bool:
        return any(len(part) > 1 for part in self.parts)

    def messages(self) -> list[Message]:
        """The last begins the reply, as reading a word takes less time than writing it."""
        begun = "".join(next(iter(part)) for part in self.parts[: self._open()[0]])
        return [*OPENING, *_turns(_schema(self.draft), [(self.draft.words.text, begun)])]

    def grammar(self) -> str:
        """From the first choice to the last."""
        parts = self.parts[self._open()[0] : self._open()[-1] + 1]
        rules = (" | ".join(json.dumps(text, ensure_ascii=False) for text in p) for p in parts)
        return "root ::= " + " ".join(f"({rule})" for rule in rules)

    def _open(self) -> list[int]:
        return [i for i, part in enumerate(self.parts) if len(part) > 1]

    def query(self, reply: str) -> Query:
        """`reply` may repeat its beginning. It is empty if the form isn't open."""
        texts = [next(iter(part)) for part in self.parts]
        if self.is_open:
            first, end = self._open()[0], self._open()[-1] + 1
            choices = ("|".join(map(re.escape, part)) for part in self.parts[first:end])
            written = " " + reply.removeprefix("".join(texts[:first])).lstrip()
            found = re.fullmatch(" ?" + "".join(f"({one})" for one in choices), written)
            if not found:
                raise UnfitError
            texts[first:end] = found.groups()
        chosen = [part[text] for part, text in zip(self.parts, texts, strict=True)]
        (measure,), (table,) = (_of(chosen, kind) for kind in (Measure, str))
        keys = [key for key in _of(chosen, Column) if key not in measure.columns]
        conditions = tuple(_of(chosen, Condition))
        query = replace(self.draft.query, measure=measure, keys=(*keys,), conditions=conditions)
        query, earlier = (
            with_pair(_on_its_table(query, table, self.draft), self.draft),
            self.draft.earlier,
        )
        if earlier and query == replace(earlier, text=query.text) and unexplained(self.draft):
            raise UnfitError  # She has asked for a change that no word was found for.
        return query


def _of(chosen: Sequence[Any], kind: type) -> list[Any]:
    return list(dict.fromkeys(item for item in chosen if isinstance(item, kind)))


def form_of(draft: Draft) -> Form:
    parts: list[Mapping[str, Any]] = [{"SELECT": None}]
    parts += [{f" {_name(key)}," if key else "": key for key in keys} for keys in draft.keys]
    parts.append({f" {_measure(measure)}": measure for measure in draft.measures})
    parts.append({f" FROM {name}": name for name in draft.tables or list(draft.family.tables)[:1]})
    for number, position in enumerate(sorted(draft.conditions)):
        word = "AND" if number else "WHERE"
        options = draft.conditions[position]
        parts.append({f" {word} {_condition(c)}" if c else ";": c for c in options})
    return Form(draft, parts)


def _on_its_table(query: Query, table: str, draft: Draft) -> Query:
    """The rows come from a table that reaches every column, and no row is taken twice."""
    family = draft.family
    needed = {name for column in query.columns for name in column.tables}
    reaching = [name for name in family.tables if needed <= family.paths(name).keys()]
    if not reaching:
        raise UnfitError
    is_by_columns = query.measure.columns or (needed and not draft.tables)
    if is_by_columns or (table not in reaching and len(draft.tables) != 1):
        return replace(query, table=reaching[-1])
    if table in reaching:
        return replace(query, table=table)
    # Such as the customers who have an order of some kind.
    path = family.paths(reaching[-1]).get(table)
    is_denied = re.search(cues.NEGATION, draft.words.text, re.I | re.X)
    if is_denied or query.measure.function != "count":
        raise UnfitError
    if not path or len(path) > 1:
        return replace(query, table=reaching[-1])
    key = next(c for c in family.tables[reaching[-1]].columns if c.label == path[0].key)
    return replace(query, table=reaching[-1], measure=Measure("distinct", (key,)))


def _schema(draft: Draft) -> str:
    named = {column for mention in draft.mentions for column in mention.columns}
    lines = []
    for name, table in draft.family.tables.items():
        columns = [c for i, c in enumerate(table.columns) if i < LISTED_COLUMNS or c in named]
        lines.append(f"{name}({', '.join(_name(c) for c in columns if not c.facts.is_id)})")
    return "\n".join(lines)


def _name(column: Column) -> str:
    if len(column.parts) > 1 and column.label[0] != "d" and column.parts[0].is_measure:
        return column.formula[1:-1].format(*map(_name, column.parts))
    return "_".join(parts_of(column.name)) or "unnamed"


def _measure(measure: Measure) -> str:
    function, names = measure.function, ", ".join(map(_name, measure.columns))
    if function == "distinct":
        return f"COUNT(DISTINCT {names})"
    if function == "ratio":
        return " / ".join(f"SUM({_name(column)})" for column in measure.columns)
    if function == "share":
        function = "sum" if names else "count"
    return f"{_FUNCTIONS.get(function, function.upper())}({names or '*'})"


def _condition(condition: Condition) -> str:
    name, test, value = _name(condition.column), condition.test, condition.value
    if test == "between":
        return f"{name} BETWEEN {value[0]!r} AND {value[1]!r}"
    written = _name(value) if isinstance(value, Column) else ascii(value) * (value is not None)
    return f"{name} {_TESTS.get(test, test.upper())} {written}".strip()
