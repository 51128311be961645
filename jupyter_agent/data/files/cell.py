"""The pandas cell that reads one file, or several like files into one frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...errors import UsageError
from ...phrases import counted
from ...spelling import INDENT, indented
from .cleaning import Cleaning
from .code import Code, call, literal
from .columns import Column, doubts, read_columns
from .header import unique
from .table import Table
from .wording import listed

_NOTED_FILES = 3


@dataclass
class Part:
    """The lines of a cell that load one path, and what there is to say of them."""

    lines: list[str]
    imports: list[str]
    facts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    row_count: int | None = None
    #: Whether the variable is a DuckDB relation instead of a frame.
    lazy: bool = False
    #: Where the options come from a sample: whether the frame that they gave bears them out.
    holds: Callable[[Any], bool] | None = None


def path_code(name: str) -> Code:
    """Only pandas knows what ~ means."""
    return Code(f"os.path.expanduser({literal(name)})" if name[0] == "~" else literal(name))


def path_imports(name: str) -> list[str]:
    return ["import os"] * (name[0] == "~")


def frame_part(
    tables: list[Table], frame: str, pattern: str | None, columns: list[Column] | None = None
) -> Part:
    """`columns` are judged here, unless the caller has done that."""
    first = tables[0]
    notes = _notes_on_files(tables)
    if columns is None:
        columns = read_columns(_pooled_values(tables), first.separator)
    cleaning = Cleaning(columns, first)
    options = [table.options | cleaning.options(table) for table in tables]
    imports = ["import pandas as pd", *first.imports]
    if pattern is None:
        name = first.source.name
        argument = first.argument(path_code(name)) if first.argument else name
        imports += path_imports(name) if first.argument else []
        reading = call(first.reader, argument, **options[0]) + "".join(first.methods)
    else:
        (label,) = unique([*_pooled_values(tables), "file"])[-1:]
        reading = _concatenation(tables, options, label)
        notes.append(f"The column {label!r} says which file each row is from.")
    counts = [table.row_count for table in tables if table.row_count is not None]
    facts = [counted(len(tables), "file")] * bool(pattern)
    facts += dict.fromkeys(fact for table in tables for fact in table.facts)
    return Part(
        [f"{frame} = {reading}", *cleaning.lines(frame)],
        imports,
        [*facts, *cleaning.facts()],
        [*notes, *doubts(columns)],
        sum(counts) if counts else None,
    )


def _pooled_values(tables: list[Table]) -> dict[str, list[str]]:
    """One file's 31/01 settles the dates of all."""
    pooled: dict[str, list[str]] = {}
    for table in tables:
        for name, cells in table.values.items():
            pooled.setdefault(name, []).extend(cells)
    return pooled


def _notes_on_files(tables: list[Table]) -> list[str]:
    first, *others = tables
    if not others:
        return list(first.notes)
    for table in others:
        shared = table.values.keys() & first.values.keys()
        unlike = len(shared) * 2 <= max(len(table.values), len(first.values))
        if unlike or _way_of_reading(table) != _way_of_reading(first):
            what = "columns" if unlike else "a format"
            raise UsageError(
                f"{table.source.name} has {what} unlike {first.source.name}. "
                "Narrow the pattern, or load them one by one."
            )
    notes = [note for note in first.notes if all(note in table.notes for table in others)]
    own = [(t.source.name, [note for note in t.notes if note not in notes]) for t in tables]
    own = [(name, remarks) for name, remarks in own if remarks]
    notes += [f"{name}: {' '.join(remarks)}" for name, remarks in own[:_NOTED_FILES]]
    if rest := [name for name, _ in own[_NOTED_FILES:]]:
        notes.append(f"There are such notes on {listed(rest)} too. Load one alone to see them.")
    if partial := [n for n in _pooled_values(tables) if any(n not in t.values for t in tables)]:
        notes.append(f"Only some of the files have {listed(partial)}.")
    return notes


def _way_of_reading(table: Table) -> tuple[str, str]:
    return table.reader, table.argument(Code("path")) if table.argument else ""


def _concatenation(tables: list[Table], options: list[dict[str, Any]], label: str) -> str:
    """The files are listed, because each one's options hold only for it as it was inspected."""
    first = tables[0]
    common = {
        name: value
        for name, value in options[0].items()
        if all(name in own and own[name] == value for own in options)
    }
    files = {
        table.source.name: {name: value for name, value in own.items() if name not in common}
        for table, own in zip(tables, options, strict=True)
    }
    differ = any(files.values())
    argument = first.argument(Code("path")) if first.argument else Code("path")
    reading: str = call(first.reader, argument, *[Code("**options")] * differ, **common)
    reading += "".join(dict.fromkeys(method for table in tables for method in table.methods))
    labelling = "file=path" if label == "file" else f"**{{{literal(label)}: path}}"
    loop = (
        f"path, options in {literal(files)}.items()" if differ else f"path in {literal([*files])}"
    )
    frames = indented(
        f"[\n{indented(f'{reading}.assign({labelling})')}\n{indented('for ' + loop)}\n],"
    )
    return f"pd.concat(\n{frames}\n{INDENT}ignore_index=True,\n)"
