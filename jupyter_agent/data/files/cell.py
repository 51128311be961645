"""The pandas cell that reads one file, or several like files into one frame."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...base.errors import UsageError
from ...base.text import counted
from ...code.writing import indented
from .cleaning import Cleaning
from .code import FRAME, PATH, Code, call, literal
from .columns import doubts, read_columns
from .header import unique
from .partitions import partition_lines, partition_values
from .remote import downloading, storage_options
from .sources import is_address
from .table import Table
from .trimming import Trimming
from .wording import listed

_NOTED_FILES = 3


@dataclass
class Part:
    """The lines of a cell that make one variable, and what there is to say of them."""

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


def frame_part(tables: list[Table], frame: str, pattern: str | None) -> Part:
    first, notes, values = tables[0], _notes_on_files(tables), _pooled_values(tables)
    keys = partition_values(tables) if pattern else {}
    by_options = first.cleaning == "csv" and not any(table.is_all_text for table in tables)
    columns = read_columns(values | keys, first.separator, by_options=by_options)
    cleaning = Cleaning(columns, tables)
    imports = [line for table in tables for line in table.imports]
    if pattern:
        (label,) = unique([*values, *keys, "file"])[-1:]
        lines = [*_concatenation(tables, cleaning, pattern, label), *partition_lines(keys, label)]
        imports += ["from glob import glob", *path_imports(pattern)]
        imports += ["from urllib.parse import unquote"] * bool(keys)
        notes.append(f"The column {label!r} says which file each row is from.")
    else:
        lines = _one_file(first, cleaning, imports)
    lines = [line.replace(FRAME, frame) for line in [*lines, *cleaning.lines()]]
    imports += ["import pandas as pd"] * bool(re.search(r"\bpd\.", "".join(lines)))
    counts = [table.row_count for table in tables if table.row_count is not None]
    facts = [counted(len(tables), "file")] * bool(pattern)
    facts += [*dict.fromkeys(fact for table in tables for fact in table.facts), *cleaning.facts()]
    return Part(lines, imports, facts, [*notes, *doubts(columns)], sum(counts) if counts else None)


def _one_file(table: Table, cleaning: Cleaning, imports: list[str]) -> list[str]:
    source = table.source
    if table.argument == PATH and table.reader.startswith("pd.") and not table.after:
        # pandas itself knows ~ and addresses.
        table = replace(table, options=table.options | storage_options(source))
        return _reading(table, cleaning, literal(source.name))
    if is_address(source.name):
        return [*downloading(source, imports), *_reading(table, cleaning, "_file")]
    imports += path_imports(source.name)
    return _reading(table, cleaning, path_code(source.name))


def _reading(table: Table, cleaning: Cleaning, path: str) -> list[str]:
    options = table.options | cleaning.options(table)
    reading = call(table.reader, Code(table.argument.replace(PATH, path)), **options)
    lines = [*table.before, *[f"{FRAME} = {reading}"] * bool(table.reader), *table.after]
    if table.layout:
        lines += Trimming(table.layout, partial(cleaning.is_missing, options)).lines()
    return [line.replace(PATH, path) for line in [*lines, *table.last]]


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
        if len(shared) * 2 <= max(len(table.values), len(first.values)):
            raise UsageError(
                f"{table.source.name} has columns unlike {first.source.name}. "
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


def _concatenation(tables: list[Table], cleaning: Cleaning, pattern: str, label: str) -> list[str]:
    """A loop for each layout. If all files have one, next month's is taken to have it too."""
    layouts = defaultdict(list)
    for table in tables:
        layouts["\n".join(_reading(table, cleaning, "_path"))].append(table.source.name)
    paths: str = call(
        "glob", path_code(pattern), **({"recursive": True} if "**" in pattern else {})
    )
    if tables[0].source.kind == "excel":  # Excel keeps a lock file beside each open workbook.
        paths = f'[path for path in {paths} if "~$" not in path]'
    lines = ["_frames = {}"]
    if len(layouts) > 1:
        lines += [f'assert len({paths}) <= {len(tables)}, "There is a new file. Load them again."']
    labelling = "file=_path" if label == "file" else f"**{{{literal(label)}: _path}}"
    for reading, names in layouts.items():
        lines.append(f"for _path in {literal(names) if len(layouts) > 1 else paths}:")
        lines.append(indented(f"{reading}\n_frames[_path] = {FRAME}.assign({labelling})"))
    frames = "[_frames.pop(path) for path in sorted(_frames)]"
    return [*lines, f"{FRAME} = pd.concat({frames}, ignore_index=True)"]
