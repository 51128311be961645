"""DataBench's questions, from a folder with `questions.jsonl` and a Parquet file for each table."""

import ast
import json
from functools import cache
from pathlib import Path

import pandas as pd

from jupyter_agent.base.errors import UsageError

from .labels import Label, Names, Numbers, Truth, Word, names_in, numbers_in
from .questions import HELD_OUT, Question, digest

HELD_OUT_TABLES = 2


def questions(split: str, folder: Path | None) -> list[Question]:
    if folder is None or not (folder / "questions.jsonl").exists():
        raise UsageError(f"The split {split} needs --databench, a folder with questions.jsonl.")
    text = (folder / "questions.jsonl").read_text("utf-8")
    lines = [json.loads(line) for line in text.split("\n") if line.strip()]
    # By the digests of their names, so that nobody picked them.
    tables = sorted({line["table"] for line in lines}, key=lambda name: digest(name.encode()))
    wanted = tables[:HELD_OUT_TABLES] if split == HELD_OUT else tables[HELD_OUT_TABLES:]
    return [
        _question(split, line, folder / f"{line['table']}.parquet")
        for line in lines
        if line["table"] in wanted
    ]


def _question(split: str, line: dict, table: Path) -> Question:
    return Question(
        split=split,
        id=f"databench-{line['id']:03}",
        level=line["type"],
        prompt=line["question"],
        file=table,
        reader="read_parquet",
        labels={"answer": (_label(line, table),)},
    )


def _label(line: dict, table: Path) -> Label:
    kind, answer = line["type"], str(line["answer"]).strip()
    if kind == "boolean":
        return Truth(answer.casefold() in ("true", "yes"))
    items = _items(answer) if kind.startswith("list") else [answer]
    if "number" in kind and all(map(numbers_in, items)):
        asked = frozenset(number.value for number in numbers_in(line["question"]))
        values = frozenset(numbers_in(item)[0].value for item in items)
        return Numbers(values, asked, is_list=kind != "number")
    # An answer may well repeat the question's own words.
    rivals = [name for name in _neighbours(items, table) if not names_in(line["question"], [name])]
    if kind.startswith("list"):
        return Names(tuple(items), tuple(rivals))
    return Word((answer,), tuple(rivals))


def _items(answer: str) -> list[str]:
    try:
        return [str(item) for item in ast.literal_eval(answer)]
    except (ValueError, SyntaxError, TypeError):
        return [item.strip(" '\"") for item in answer.strip("[]").split(",")]


def _neighbours(items: list[str], table: Path) -> list[str]:
    """The other values of the first column that has these, or the other columns' names."""
    for values in _values(table):
        if values.issuperset(items):
            return sorted(values.difference(items))
    return []


@cache
def _values(table: Path) -> list[set[str]]:
    frame = pd.read_parquet(table)
    return [*({*frame[name].dropna().astype(str)} for name in frame), {*map(str, frame.columns)}]
