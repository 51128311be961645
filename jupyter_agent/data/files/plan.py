"""From paths to the cell that loads them into well-named variables."""

import builtins
import glob
import keyword
import re
import sys
import textwrap
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...base.errors import UsageError
from ...base.text import counted
from ...code.source import names_in, parse_cell
from ...code.writing import LINE_CHARACTERS, free_name, is_name, numbered_names
from .cell import frame_part
from .delimited import inspect_text
from .documents import inspect_page, inspect_pdf
from .excel import inspect_workbook
from .lazy import lazy_part
from .quick import quick_part
from .records import inspect_json
from .remote import Permit, download
from .sources import Source, find_sources, fits, is_address, is_pattern, refusing
from .table import Part, Table
from .typed_formats import (
    database_part,
    inspect_columnar,
    inspect_folder,
    inspect_labelled,
    inspect_map,
    unpacked_size,
)
from .wording import other_choices, printable, quoted

_MODULES = "bz2 duckdb gzip httpx2 json lzma os pdfplumber pyreadstat s3fs sqlite3 ssl zstandard"
#: The import for each name that a loading cell may use. No variable may take one of these names.
_IMPORTS = {name: f"import {name}" for name in _MODULES.split()} | {
    "BeautifulSoup": "from bs4 import BeautifulSoup",
    "cluster_objects": "from pdfplumber.utils import cluster_objects",
    "glob": "from glob import glob",
    "gpd": "import geopandas as gpd",
    "load_workbook": "from python_calamine import load_workbook",
    "mkdtemp": "from tempfile import mkdtemp",
    "Path": "from pathlib import Path",
    "pd": "import pandas as pd",
    "pyarrow": "import pyarrow.dataset",
    "StringIO": "from io import StringIO",
    "unquote": "from urllib.parse import unquote",
    "urlretrieve": "from urllib.request import urlretrieve",
    "ZipFile": "from zipfile import ZipFile",
}
# Later cells are likely to import these.
_USUAL_ALIASES = {"np", "plt", "sns"}

# The memory that reading takes at its peak, for each byte of the unpacked file.
_MEMORY_PER_BYTE = {"text": 4, "json": 12, "excel": 4, "parquet": 3, "feather": 3}
_MEMORY_OF_OTHERS = 10
_WITH_CHOICES = ("excel", "json", "html", "pdf", "geo")
MAX_NOTES = 12


@dataclass(frozen=True)
class Plan:
    #: The path of each variable, and the part of the cell that makes it.
    parts: dict[str, tuple[str, Part]]

    @property
    def code(self) -> str:
        parts = [part for _, part in self.parts.values()]
        body = "\n\n".join("\n".join([*_comments(part.notes), *part.lines]) for part in parts)
        used = names_in(parse_cell(body)) & _IMPORTS.keys()
        imports = "\n".join(sorted((_IMPORTS[name] for name in used), key=_import_order))
        shown = {path: name for name, (path, _) in reversed(self.parts.items())}
        preview = f"{next(iter(shown.values()))}.{'limit(5).df' if parts[-1].lazy else 'head'}()"
        return f"{imports}\n\n{body}\n{preview}"

    @property
    def provisional(self) -> bool:
        return any(part.verify for _, part in self.parts.values())

    def holds(self, variables: Mapping[str, Any]) -> bool:
        """Whether the frames that the cell made confirm what was concluded from a sample."""
        parts = self.parts.items()
        return all(part.verify(variables[name]) for name, (_, part) in parts if part.verify)

    def reports(self, variables: Mapping[str, Any]) -> Iterator[str]:
        """A line for each path, once the cell has made `variables`."""
        for name, (path, part) in self.parts.items():
            facts = list(part.facts)
            notes = _first_notes(part.notes)
            if not part.lazy:
                rows, columns = variables[name].shape
                facts.insert(0, f"{counted(rows, 'row')}, {counted(columns, 'column')}")
                if part.row_count is not None and part.row_count != rows:
                    expected = counted(part.row_count, "row")
                    notes.append(f"Check it: the file seemed to have {expected}.")
            summary = f"{'Opened' if part.lazy else 'Loaded'} {path} as {name}"
            if facts:
                summary += f": {'; '.join(facts)}"
            yield printable(" ".join([f"{summary}.", *notes]))


def plan_load(
    paths: Sequence[str],
    taken: Iterable[str],
    into: str = "",
    sheet: str = "",
    *,
    quick: bool,
    permit: Permit = lambda address: None,
) -> Plan:
    """Inspect the files. A single one becomes `df` if that is free, and others keep their names.

    A `quick` plan may be provisional. If its cell or `holds` fails, plan again without `quick`.
    """
    if into:
        into = unicodedata.normalize("NFKC", into)  # As Python does with names.
        if not is_name(into) or into in _IMPORTS:
            raise UsageError(f"{into!r} can't name the variable. Try {name_after(into, ())}.")
    taken = set(taken)
    parts: dict[str, tuple[str, Part]] = {}
    for path in paths:
        name = into or ("df" if len(paths) == 1 and "df" not in taken else name_after(path, taken))
        taken.add(name)
        sources = find_sources(path, sheet)
        with refusing(path), TemporaryDirectory() as folder:
            sources = sources or [download(path, folder, sheet, permit)]
            parts |= {n: (path, p) for n, p in _parts(path, sources, name, sheet, taken, quick)}
    return Plan(parts)


def name_after(path: str, taken: Container[str]) -> str:
    """The file's name without its endings or, if a pattern leaves nothing of it, the folder's."""
    path = re.split("[?#]", path)[0] if "://" in path else path
    file = Path(re.sub(r"(?i)\.(gz|bz2|xz|zst|zip)$", "", path))
    stem = re.sub(r"\[.*?\]", "", file.stem) if "*" in path or "?" in path else file.stem
    return free_name(_identifier(stem if re.search(r"\w", stem) else file.parent.name), taken)


def _identifier(stem: str) -> str:
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", stem).lower()).strip("_")
    if keyword.iskeyword(name) or hasattr(builtins, name) or name in {*_IMPORTS, *_USUAL_ALIASES}:
        return f"{name}_df"
    return next(n for n in (name, f"df_{name}" if name else "", "data") if n.isidentifier())


def _parts(
    path: str, sources: list[Source], name: str, sheet: str, taken: set[str], quick: bool
) -> list[tuple[str, Part]]:
    first = sources[0]
    if other := next((source for source in sources if source.kind != first.kind), None):
        raise UsageError(f"{other.name} has a format unlike {first.name}. Narrow the pattern.")
    if first.kind in ("sqlite", "duckdb"):
        if sources[1:]:
            raise UsageError(f"{path} matches several databases. Load them one by one.")
        connection = free_name(f"{name_after(first.name, ())}_db", taken)
        taken.add(connection)
        return [(name, database_part(first, sheet, name, connection))]
    if sheet and first.kind not in _WITH_CHOICES and not first.member:
        raise UsageError(f"{first.name} has no sheets. Leave out --sheet.")
    columnar = first.kind in ("parquet", "feather")
    total = sum(unpacked_size(source) if columnar else source.size for source in sources)
    if not fits(total * _MEMORY_PER_BYTE.get(first.kind, _MEMORY_OF_OTHERS)):
        if sheet and first.kind == "json" and not first.member:
            raise UsageError(f"{first.name} is too big to choose a list of it. Leave out --sheet.")
        return [(name, lazy_part(sources, name))]
    if first.kind == "folder":
        if table := inspect_folder(first):
            return [(name, frame_part([table], name, None))]
        if is_address(path):
            raise UsageError(f"The files in {path} are unlike one another. Download the folder.")
        path = f"{glob.escape(path.rstrip('/'))}/**/*.parquet"
        sources = find_sources(path)
    if is_pattern(path):
        found = [_inspect(source, sheet) for source in sources]
        if crowded := next((tables[0] for tables in found if tables[1:]), None):
            raise UsageError(f"{crowded.source.name} has tables side by side. Load it by itself.")
        return [(name, frame_part([tables[0] for tables in found], name, path))]
    if quick and (part := quick_part(first, name)):
        return [(name, part)]
    tables = _inspect(first, sheet)
    names = [name, *islice((n for n in numbered_names(name) if n not in taken), len(tables) - 1)]
    taken.update(names)
    if tables[1:]:
        tables[0].notes.append(f"Tables stand side by side, so they became {', '.join(names)}.")
    return [(n, frame_part([table], n, None)) for n, table in zip(names, tables, strict=True)]


def _inspect(source: Source, sheet: str) -> list[Table]:
    chose_member = source.member and (source.kind != "excel" or sheet == source.member)
    inside = "" if chose_member else sheet
    with refusing(source.name):
        match source.kind:
            case "text":
                tables = inspect_text(source)
            case "excel":
                tables = inspect_workbook(source, inside)
            case "parquet" | "feather":
                tables = [inspect_columnar(source)]
            case "dta" | "sav" | "sas7bdat" | "xport":
                tables = [inspect_labelled(source)]
            case kind:
                readers = {"json": inspect_json, "html": inspect_page, "pdf": inspect_pdf}
                tables = [readers.get(kind, inspect_map)(source, inside)]
    if not sheet:
        chosen = f"the archive's largest file, {quoted(source.member)}"
        tables[0].notes += other_choices(chosen, source.other_members)
    return tables


def _first_notes(notes: list[str]) -> list[str]:
    if (more := len(notes) - MAX_NOTES) > 0:
        return [*notes[:MAX_NOTES], f"And {counted(more, 'more such note')}; check the types."]
    return list(notes)


def _comments(notes: list[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(
        LINE_CHARACTERS, "# ", "#   ", break_long_words=False, break_on_hyphens=False
    )
    return [line for note in _first_notes(notes) for line in wrapper.wrap(printable(note))]


def _import_order(line: str) -> tuple[bool, bool, str]:
    module = line.split()[1]
    return module not in sys.stdlib_module_names, line.startswith("from"), module
