"""Loading a file as the tool does, but with no kernel."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from jupyter_agent.data.files.plan import plan_load


@dataclass
class Loaded:
    frame: Any
    report: str
    code: str
    variables: dict

    def again(self):
        """The same cell, on the file as it is now."""
        variables = {}
        exec(self.code, variables)
        return Loaded(variables["df"], "", self.code, variables)

    @property
    def columns(self):
        """With dates as text, and None for what is missing."""
        return {name: [*map(_plain, self.frame[name].tolist())] for name in self.frame}


def _plain(value):
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return None if pd.isna(value) else value


def load(path, sheet=""):
    plan = plan_load([str(path)], (), sheet=sheet, quick=False)
    variables = {}
    # A warning would stand in the user's notebook.
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.filterwarnings("ignore", "The default load_merged")  # Hidden in a notebook.
        warnings.filterwarnings("ignore", "Skipping line")  # The cell asks for it.
        exec(plan.code, variables)
    report = "\n".join(plan.reports(variables))
    assert "the file seemed to have" not in report, plan.code
    return Loaded(variables["df"], report, plan.code, variables)


def load_text(text, encoding="utf-8", name="data.csv"):
    Path(name).write_bytes(text.encode(encoding))
    return load(name)
