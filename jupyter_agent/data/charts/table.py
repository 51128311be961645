"""The small table that a chart is drawn from, and the code that makes it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...code.writing import literal


@dataclass
class Table:
    name: str
    code: str = ""
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Every group, before any were left out or drawn together as "Other".
    whole: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: What the chart must say of its data: each as text, and as code that stays true.
    notes: dict[str, str] = field(default_factory=dict)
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

    def note(self, text: str, code: str = "") -> None:
        self.notes[text] = code or literal(text)

    def add_flag(self, name: str) -> str:
        while name in self.frame:
            name += "_"
        self.flag = name
        return name


def rows_name(table_name: str) -> str:
    return table_name.replace("data", "rows")


def span_name(table_name: str) -> str:
    return table_name.replace("data", "span")


def run_steps(frame: pd.DataFrame, steps: str, **variables: object) -> pd.DataFrame:
    result: pd.DataFrame = eval(f"frame{steps}", {"frame": frame, "np": np, "pd": pd, **variables})
    return result
