"""InfiAgent-DABench's questions, read from a folder in its original layout."""

import json
import keyword
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from jupyter_agent.base.errors import UsageError

from .labels import Label, Number, Word, names_in, numbers_in
from .questions import OFFICIAL, Question

_PARTS = ("da-dev-questions.jsonl", "da-dev-labels.jsonl", "da-dev-tables")


def questions(split: str, folder: Path | None) -> list[Question]:
    if folder is None or not all((folder / part).exists() for part in _PARTS):
        raise UsageError(f"The split {split} needs --dabench, a folder with {', '.join(_PARTS)}.")
    labels = {line["id"]: dict(line["common_answers"]) for line in _lines(folder / _PARTS[1])}
    return [
        _question(split, line, labels[line["id"]], folder / _PARTS[2] / line["file_name"])
        for line in _lines(folder / _PARTS[0])
    ]


def _lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line.strip()]


def _question(split: str, line: dict, labels: dict[str, str], table: Path) -> Question:
    question = Question(
        split=split,
        id=f"dabench-{line['id']:03}",
        level=line["level"],
        prompt=f"{line['question']}\n{line['constraints']}\nAnswer as: {line['format']}",
        file=table,
        reader="read_csv",
        by_file=True,
    )
    read = {name: _labels(value, line, table) for name, value in labels.items()}
    in_order = sorted(labels, key=lambda name: line["format"].find(f"@{name}["))
    fields = {_field(name): labels[name] for name in in_order if split == OFFICIAL}
    return replace(question, labels=read, fields=fields)


def _field(name: str) -> str:
    name = re.sub(r"\W", "_", name)
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"value_{name}"


def _labels(value: str, line: dict, table: Path) -> tuple[Label, ...]:
    if re.fullmatch(r"[-+.,\d\s\[\]]+|\{.*\}", value) and (numbers := numbers_in(value)):
        # A label such as 0.0 or 1.0 has lost its last zeros, and would admit 0.04 or 0.96.
        return tuple(
            Number(n.value, 2 if n.decimals == 1 and n.value.is_integer() else n.decimals)
            for n in numbers
        )
    return (_word(value, line, table),)


def _word(value: str, line: dict, table: Path) -> Word:
    """Its rivals are the format's other choices, or else its neighbours in the table."""
    for choices in _choices(line["format"]):
        if value.casefold() in map(str.casefold, choices):
            return Word((value,), tuple(choices), is_exclusive=True)
    frame = pd.read_csv(table, dtype=str, encoding_errors="replace")
    for names in (frame.columns, *(frame[column].dropna().unique() for column in frame)):
        if value in list(names):
            # An answer may well begin with the question's own words.
            asked = line["question"]
            return Word((value,), tuple(name for name in names if not names_in(asked, [name])))
    return Word((value,))


def _choices(form: str) -> list[list[str]]:
    """From `"a", "b" or "c"`, from `"a" if ... or "b"`, and from `a/b`."""
    quoted = r"""["'][^"'\n]+["']"""
    listed = re.findall(rf"{quoted}(?:(?:(?: if [\w ]+?)?,? or |, ){quoted})+", form)
    lists = [[choice[1:-1] for choice in re.findall(quoted, each)] for each in listed]
    return lists + [each.split("/") for each in re.findall(r"\w+(?:/\w+)+", form)]
