"""The small table that a chart is drawn from, and the code that makes it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .code import literal


@dataclass
class Table:
    name: str
    code: str = ""
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: What the chart must say of its data: each as text, and as code that stays true.
    notes: dict[str, str] = field(default_factory=dict)
    #: Periods whose totals are low only because the data starts or ends within them.
    incomplete: list[Any] = field(default_factory=list)
    #: A box plot's table holds quartiles where the rows are too many.
    is_summary: bool = False
    #: Rows with a missing value are not dropped, but passed over as they are aggregated.
    skips_missing: bool = False

    def note(self, text: str, code: str = "") -> None:
        self.notes[text] = code or literal(text)


def rows_name(table_name: str) -> str:
    return table_name.replace("data", "rows")


def run_steps(frame: pd.DataFrame, steps: str) -> pd.DataFrame:
    result: pd.DataFrame = eval(f"frame{steps}", {"frame": frame, "np": np, "pd": pd})
    return result
