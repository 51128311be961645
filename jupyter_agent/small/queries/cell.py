"""A query's cell, up to the rows that it works on. Names and values go in as literals."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...spelling import bracketed, free_name, text_code
from .query import SUMMARIES, Column, Condition, Query
from .tables import Family, series_code

_WORDS = {"==": "is", "!=": "is not", "in": "is one of", "not in": "is none of"}


class Cell:
    def __init__(self, query: Query, family: Family, taken: Mapping[str, Any]) -> None:
        self.query, self._family, self._taken = query, family, taken
        self.lines: list[str] = []
        #: Code for the frame that has the query's columns, under their names.
        self.rows = family.tables[query.table].code
        self._is_own, self.imports = False, ""
        self._gather()
        self._filters = [condition for condition in query.conditions if not condition.is_part]
        if self._filters:
            self.keep(self.mask(self._filters))

    def free(self, stem: str) -> str:
        return free_name(stem, self._taken)

    def scipy(self) -> str:
        """The name of scipy.stats, which is never one that she uses for something else."""
        is_there = getattr(self._taken.get("stats"), "__name__", "") == "scipy.stats"
        name = "stats" if is_there else self.free("stats")
        self.imports = "from scipy import stats" + f" as {name}" * (name != "stats") + "\n\n"
        return name

    def of(self, column: Column) -> str:
        return f"{self.rows}[{self.label(column)}]"

    def label(self, column: Column) -> str:
        return text_code(column.name if self._is_own or column.parts else column.label)

    def say(self, words: str, *code: str) -> None:
        self.lines.append(bracketed("print(", [text_code(words), *code], ")"))

    def keep(self, mask: str) -> None:
        name = self.free("rows")
        self.lines.append(f"{name} = {self.rows}[{mask}]")
        self.rows = name

    def say_which_rows(self) -> None:
        """So that a request which was misread is seen to be."""
        if self._filters:
            self.say(f"Rows where {in_words(self._filters)}:", f"len({self.rows})")

    def mask(self, conditions: Sequence[Condition]) -> str:
        tests = [self._test(condition) for condition in conditions]
        if len(tests) == 1:
            return tests[0]
        tests = [
            f"({test})" if condition.test[0] in "<>=!" else test
            for test, condition in zip(tests, conditions, strict=True)
        ]
        line = " & ".join(tests)
        return line if len(line) < 70 else "\n    " + "\n    & ".join(tests) + "\n"

    def _gather(self) -> None:
        query, family = self.query, self._family
        codes = {column: series_code(column, query.table, family) for column in query.columns}
        for column in (c for c in query.measure.columns if c.name == query.new_column):
            if self.rows == query.table:
                target = f"{query.table}[{text_code(column.name)}]"
                self.lines.append(f"{target} = {codes.pop(column)[1:-1]}")
                codes[column] = target
        labels = {c: c.name if c.parts else c.label for c in codes}
        if any(code != f"{query.table}[{text_code(labels[c])}]" for c, code in codes.items()):
            items = [f"{text_code(column.name)}: {code}" for column, code in codes.items()]
            self.rows, self._is_own = self.free("rows"), True
            self.lines.append(bracketed(f"{self.rows} = pd.DataFrame({{", items, "})"))

    def _test(self, condition: Condition) -> str:
        column, test, value = self.of(condition.column), condition.test, condition.value
        if test in ("missing", "present"):
            return f"{column}.{'isna' if test == 'missing' else 'notna'}()"
        if test == "contains":
            return f"{column}.str.contains({literal(value)}, case=False, regex=False, na=False)"
        if test == "between":
            return f"{column}.between({literal(value[0])}, {literal(value[1])})"
        if test == "!=" and condition.column.holds == "category":  # Alike for every kind of gap.
            test, value = "not in", (value,)
        if test in ("in", "not in"):
            return f"{'~' * (test != 'in')}{column}.isin([{', '.join(map(literal, value))}])"
        if isinstance(value, Column):
            return f"{column} {test} {self.of(value)}"
        if condition.column.is_measure and value in SUMMARIES:
            return f"{column} {test} {column}.{value}()"
        return f"{column} {test} {literal(value)}"


def literal(value: Any) -> str:
    return text_code(value) if isinstance(value, str) else repr(value)


def in_words(conditions: Sequence[Condition]) -> str:
    return " and ".join(map(_in_words, conditions))


def _in_words(condition: Condition) -> str:
    name, test, value = condition.column.name, condition.test, condition.value
    if test in ("missing", "present"):
        return f"{name} is {test}"
    if test == "between":
        return f"{name} is from {value[0]} to {value[1]}"
    shown = (
        ", ".join(map(str, value)) if isinstance(value, tuple) else getattr(value, "name", value)
    )
    return f"{name} {_WORDS.get(test, test)} {shown}"
