"""The form of an everyday question. Its answer is computed from the tables that it names."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module

import pandas as pd

from .labels import Label, Number, Word
from .questions import Question
from .tables import DATES, WORKSPACES, table


@dataclass(frozen=True)
class Ask:
    kind: str
    text: str
    #: Its parameters are names of tables.
    answer: Callable[..., Label | Iterable[Label]]
    #: The request that it follows up.
    after: str = ""


def count(rows: pd.Series) -> Number:
    return Number(int(rows.sum()))


def percent(rows: pd.Series) -> Number:
    return Number(100 * rows.mean(), 1, is_percent=True)


def each(values: pd.Series, decimals: int = 0) -> list[Number]:
    return [Number(value, decimals) for value in values]


def top(values: pd.Series) -> Word:
    """The name of the largest."""
    first, second = values.nlargest(2)
    # A table that is printed unsorted must not happen to begin with the answer.
    if first == second or values.idxmax() == min(values.index):
        raise ValueError("A question's answer is a tie, or the first in the alphabet.")
    rivals = (form for name in values.index.drop(values.idxmax()) for form in _forms(name))
    return Word(_forms(values.idxmax()), tuple(rivals))


def _forms(name: str | pd.Timestamp) -> tuple[str, ...]:
    if isinstance(name, str):
        return (name,)
    days = [f"{name.day}{ending}" for ending in ("", "st", "nd", "rd", "th")]
    pairs = [(day, month) for day in days for month in (f"{name:%B}", f"{name:%b}")]
    return (f"{name:%Y-%m-%d}", *(" ".join(p) for pair in pairs for p in (pair, pair[::-1])))


def questions(split: str) -> list[Question]:
    asks = import_module(f"{__package__}.{split}").QUESTIONS
    return [question(split, f"{split}-{number:02}", ask) for number, ask in enumerate(asks, 1)]


def question(split: str, name: str, ask: Ask) -> Question:
    needed = [*inspect.signature(ask.answer).parameters]
    (loaded,) = (tables for tables in WORKSPACES if needed[0] in tables)
    with warnings.catch_warnings(action="ignore"):  # One would quote a held-out question's code.
        labels = ask.answer(*map(table, needed))
    return Question(
        split=split,
        id=name,
        level=ask.kind,
        prompts=(ask.after, ask.text) if ask.after else (ask.text,),
        files={f"{frame}.csv": partial(_csv, frame) for frame in loaded},
        frames={frame: _loading(frame) for frame in loaded},
        labels={"answer": (labels,) if isinstance(labels, Label) else tuple(labels)},
        needs_chart=ask.kind == "charts",
    )


@cache
def _csv(name: str) -> bytes:
    return table(name).to_csv(index=False, lineterminator="\n").encode()


def _loading(name: str) -> str:
    dates = f", parse_dates={DATES[name]}" if name in DATES else ""
    return f'pd.read_csv("{name}.csv"{dates})'.replace("'", '"')
