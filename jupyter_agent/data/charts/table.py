"""The small table that a chart is drawn from, and the code that makes it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...code.writing import literal


@dataclass(frozen=True)
class Caution:
    text: str
    applies: bool
    #: Code for each of those two.
    text_code: str
    condition: str


@dataclass
class Table:
    name: str
    code: str = ""
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Every group, before any were left out or drawn together as "Other".
    whole: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: What the chart must say of its data: each as text, and as code that stays true.
    notes: dict[str, str] = field(default_factory=dict)
    #: Notes that the cell shows only while they apply.
    cautions: list[Caution] = field(default_factory=list)
    #: The column that flags incomplete periods or a histogram's open-ended bins, if there is one.
    flag: str = ""
    #: Whether it has only a random sample of the rows.
    is_sample: bool = False
    #: Whether rows that have a value were left out, because they lack a key.
    lacks_rows: bool = False
    #: A box plot's table holds quartiles where the rows are too many.
    is_summary: bool = False
    #: Rows with a missing value are not dropped, but passed over as they are aggregated.
    skips_missing: bool = False
    #: How rows that have the same keys are combined, in a chart whose first data has none.
    merge: str = ""
    #: Whether a period with no rows is drawn as 0.
    fills: bool = False

    def note(self, text: str, code: str = "") -> None:
        self.notes[text] = code or literal(text)

    def caution(self, text: str, condition: str, *, applies: bool, code: str = "") -> None:
        self.cautions.append(Caution(text, applies, code or literal(text), condition))

    @property
    def remarks(self) -> list[str]:
        """All that stands under the title, for this data."""
        return [*self.notes, *(caution.text for caution in self.cautions if caution.applies)]

    def add_flag(self, name: str) -> str:
        while name in self.frame:
            name += "_"
        self.flag = name
        return name


def rows_name(table_name: str) -> str:
    return table_name.replace("data", "rows")


def span_name(table_name: str) -> str:
    return table_name.replace("data", "span")


def gap_name(table_name: str) -> str:
    return table_name.replace("data", "gap")


def unchanged_name(table_name: str) -> str:
    return table_name.replace("data", "unchanged")


def run_steps(frame: pd.DataFrame, steps: str, **variables: object) -> pd.DataFrame:
    result: pd.DataFrame = eval(f"frame{steps}", {"frame": frame, "np": np, "pd": pd, **variables})
    return result
