"""What the checks have found in one step, and how a finding is worded."""

import re
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ...agent.findings import Finding, Topic
from ...base.text import clipped

if TYPE_CHECKING:
    import pandas as pd

    from .tables import Table

MAX_FINDINGS = 6
#: The time that a step's checks may spend on queries of their own.
QUERY_SECONDS = 2.0
VALUE_CHARACTERS = 40
_NAME = re.compile(r"`([^`]*)`")


class NotCheckedError(Exception):
    """Says why, in our own words."""


@dataclass(frozen=True)
class Fact:
    #: It has counts, and names in backticks, but no data value.
    text: str
    #: A further sentence, which has values.
    detail: str = ""


class Report:
    def __init__(self, code: str) -> None:
        self.code = code
        #: The line of the step that is running.
        self.line = 0
        self._query_seconds = QUERY_SECONDS
        self._found: list[tuple[Topic, Fact, int]] = []
        #: All that was looked for, whether or not it was found.
        self.examined: set[Topic] = set()
        #: Sentences on what could not be checked.
        self.unchecked: set[str] = set()
        #: Faults of the checks themselves, for tests and benchmarks.
        self.errors: list[str] = []
        #: What a check keeps for later in the step, under a key of its own.
        self.memory: dict[Hashable, Any] = {}

    def add(self, kind: str, subject: str, fact: Fact | None) -> None:
        self.examined.add((kind, subject))
        if fact:
            self._found.append(((kind, subject), fact, self.line))

    def withdraw(self, kind: str, subject: str) -> None:
        """The step has gone on to deal with it."""
        self._found = [one for one in self._found if one[0] != (kind, subject)]

    def measure(
        self,
        table: "Table",
        columns: Sequence[str],
        look: "Callable[[pd.DataFrame], Fact | None]",
        *,
        needs_all_rows: bool = False,
    ) -> Fact | None:
        """Looks at a sample first, so that sound work on a large table costs little."""
        fact = look(table.sample)
        if not fact or table.is_sample_whole:
            return fact
        if (rows := table.all_rows(columns)) is not None:
            return look(rows)
        if needs_all_rows:
            return None
        return replace(fact, text=f"In the first {len(table.sample):,} rows: {fact.text}")

    @contextmanager
    def querying(self) -> Iterator[float]:
        """Gives the seconds that a query may take. It is to raise an error when they are over."""
        began, seconds = time.monotonic(), self._query_seconds
        too_slow = NotCheckedError("the checks' own queries took too long")
        if seconds <= 0:
            raise too_slow
        try:
            yield seconds
        except Exception as error:
            if time.monotonic() - began >= seconds:
                raise too_slow from error
            # The library's message may quote data.
            raise NotCheckedError("a part of it could not be run alone") from error
        finally:
            self._query_seconds -= time.monotonic() - began

    def failed(self, error: Exception) -> None:
        self.errors.append(repr(error))
        self.unchecked.add("Some checks could not be run on this data.")

    def checked_in_part(self, name: str, rows: int) -> None:
        self.unchecked.add(f"Of {name}, only the first {rows:,} rows were checked.")

    def mentions(self, word: object) -> bool:
        """Whether the step's code has this name or value, in Python or in SQL."""
        return bool(re.search(rf"(?<!\w){re.escape(str(word))}(?!\w)", self.code))

    def has_literal(self, text: str) -> bool:
        return f"'{text}'" in self.code or f'"{text}"' in self.code

    def findings(self, may_name: Callable[[str], bool] | None = None) -> list[Finding]:
        """With `may_name`, they have no values, and only the names that it allows."""
        found: dict[str, Finding] = {}
        for (kind, subject), fact, line in self._found:
            text = screened(fact.text, may_name) if may_name else f"{fact.text} {fact.detail}"
            found.setdefault(text, Finding(kind, text.strip(), subject, line))
        # One of each kind comes first, so that a loop's many don't crowd out the others.
        firsts = {finding.kind: finding for finding in reversed(found.values())}.values()
        return sorted(found.values(), key=lambda finding: finding not in firsts)[:MAX_FINDINGS]


def screened(text: str, may_name: Callable[[str], bool]) -> str:
    """A column may be named after a value, as it is after `pivot`."""
    return _NAME.sub(lambda name: name[0] if may_name(name[1]) else "(a hidden name)", text)


def named(*names: str) -> str:
    cleaned = (clipped(" ".join(name.replace("`", "'").split()), 60) for name in names)
    return " and ".join(f"`{name}`" for name in cleaned)


def shown(values: Iterable[Any], limit: int = 3) -> str:
    texts = (repr(value) if isinstance(value, str) else str(value) for value in values)
    return ", ".join(clipped(text, VALUE_CHARACTERS) for text in list(texts)[:limit])


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def percent(share: float) -> str:
    return f"{share:.0%}" if 0.095 <= share <= 0.99 or share in (0, 1) else f"{share:.1%}"


def rows_have(count: int) -> str:
    return "1 row has" if count == 1 else f"{count:,} rows have"
