"""The charts and tables that belong in a report, and their captions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ....base.metadata import Cell, Output, own_marker
from ....notebook.tracing import Evidence, trace
from ..document.blocks import Block, Figure, Preformatted, Table, text_of
from ..document.printed import printed_tables
from ..document.reading import is_cut, output_blocks
from ..document.tables import column_count, for_a_reader, numeric_columns
from ..markup import image_finder
from ..outputs import plotly_in, spec_in
from .answers import Answer

MAX_ROWS = 100
MAX_NAMED_COLUMNS = 3

Exhibit = Figure | Table

# A look at a frame as it is, and not at something that was computed from it.
_LOOK = re.compile(
    r"(?m)(?:^|\b(?:print|display)\(|, ) *(\w+)"
    r"\.(?:(?:head|tail|sample|info)\([\w=, ]*\)|dtypes)(?:\.T|\.to_string\(\))? *(?:[),;#]|$)"
)
_READS = re.compile(r"\b(read|scan|load)_(?!sql|database)\w+\(")
_TITLE = re.compile(r"[^.“]*“(.+?)”(?:\.|$)")
_AXIS = re.compile(r"\. (x|y|theta|color): ([^(.]+?) ?[(.]")


class Exhibits:
    """Gives each output once."""

    def __init__(self, cells: Sequence[Cell], folder: Path) -> None:
        self._cells = {cell["id"]: cell for cell in cells if cell["cell_type"] == "code"}
        self._folder = folder
        self._given: list[object] = []
        #: The ids of the cells that something was taken from.
        self.used: set[str] = set()

    def of_answer(self, answer: Answer, *, with_tables: bool) -> list[Exhibit]:
        """The charts of its run, and the charts and tables that its numbers are traced to."""
        cited = {cell_id for _, cell_id in answer.links}
        own = [cell["id"] for cell in answer.steps]
        cells = [c for key, c in self._cells.items() if key in own or key in cited]
        found = [(cell, one) for cell in cells for one in self._in(cell)]
        # A chart that a later cell drew again under the same title was a draft.
        figures = [(cell, one) for cell, one in found if isinstance(one, Figure)]
        last_cells = {_title(one): cell for cell, one in figures}
        latest = [(c, one) for c, one in figures if not _title(one) or last_cells[_title(one)] is c]
        tables = [
            (cell, one)
            for cell, one in found
            if isinstance(one, Table)
            and _shows(one, [n for n, to in answer.links if to == cell["id"]])
        ]
        if not tables and not latest and own and own[-1] in self._cells:
            # The table itself may be what was asked for.
            last = self._cells[own[-1]]
            tables = [(last, one) for one in self._results(last)][-1:]
        return self._new([*latest, *(tables if with_tables else ())])

    def charts_of(self, cell: Cell) -> list[Exhibit]:
        return self._new((cell, one) for one in self._in(cell) if isinstance(one, Figure))

    def results_of(self, cell: Cell) -> list[Exhibit]:
        return self.charts_of(cell) + self._new((cell, table) for table in self._results(cell))

    def all_of(self, cell: Cell) -> list[Block]:
        """For a cell that the user has chosen, whatever it shows."""
        blocks: list[Block] = []
        for output in _outputs(cell):
            for block in output_blocks(output, image_finder(cell, self._folder)):
                if isinstance(block, Figure | Table):
                    blocks += self._new([(cell, block)])
                elif isinstance(block, Preformatted) and (table := only_table(block.text)):
                    blocks += self._new([(cell, table)])
                else:
                    blocks.append(block)
        self.used.add(cell["id"])
        return blocks

    def _results(self, cell: Cell) -> list[Table]:
        """Without a frame that is too large to be shown, which is raw data."""
        return [one for one in self._in(cell) if isinstance(one, Table) and not is_cut(one)]

    def _in(self, cell: Cell) -> Iterator[Exhibit]:
        if any(output["output_type"] == "error" for output in cell["outputs"]):
            return
        looks = _looks_at_data(cell["source"])
        for output in _outputs(cell):
            for block in output_blocks(output, image_finder(cell, self._folder)):
                # The value of the cell's last line is judged by that line.
                is_value = output["output_type"] == "execute_result"
                is_look = looks[-1] if is_value else any(looks)
                if isinstance(block, Figure) or (isinstance(block, Table) and not is_look):
                    yield block
                elif isinstance(block, Preformatted) and not is_look:
                    yield from printed_tables(block.text)

    def _new(self, found: Iterable[tuple[Cell, Exhibit]]) -> list[Exhibit]:
        new: list[Exhibit] = []
        for cell, one in found:
            content = one if isinstance(one, Table) else one.image or one.output
            if content not in self._given:
                self._given.append(content)
                self.used.add(cell["id"])
                new.append(_finished_table(one) if isinstance(one, Table) else _captioned(one))
        return new


def is_users(cell: Cell) -> bool:
    return not own_marker(cell)


def _outputs(cell: Cell) -> list[Output]:
    outputs = cell["outputs"]
    return [o for o in outputs if o["output_type"] != "error" and o.get("name") != "stderr"]


def _looks_at_data(source: str) -> list[bool]:
    """For each line of code, whether it only shows a frame that was read or was there before."""
    lines = [line for line in source.split("\n") if line.strip() and line.lstrip()[0] != "#"]
    names = re.findall(r"(?m)^(\w+) *= *(.*)", source)
    is_loaded = {name: bool(_READS.search(value)) for name, value in names}

    def is_look(line: str) -> bool:
        frames = _LOOK.findall(line)
        return any(is_loaded.get(name, True) for name in frames) or is_loaded.get(line, False)

    return [*map(is_look, lines)] or [False]


def _shows(table: Table, numbers: list[str]) -> bool:
    """Whether it has one of these numbers, as a cell may show several tables."""
    if not numbers:
        return False
    text = "\n".join("  ".join(map(text_of, row[table.labels :])) for row in table.rows)
    evidence = [Evidence("table", "", "\n".join(f"= {value}" for value in text.split()))]
    return bool(trace("\n\n".join(numbers), "", evidence).stored())


def only_table(text: str) -> Table | None:
    """The table that is all of this text, if it is one."""
    tables = list(printed_tables(text))
    is_all = len(tables) == 1 and len(text.split("\n")) <= len(tables[0].rows) + 2
    return tables[0] if is_all else None


def _finished_table(table: Table) -> Table:
    if len(table.rows) > MAX_ROWS:
        note = f"The first {MAX_ROWS} of {len(table.rows):,} rows."
        table = replace(table, rows=table.rows[:MAX_ROWS], note=table.note or note)
    table = for_a_reader(table) if table.rows else table
    return replace(table, caption=table.caption or table_caption(table))


def table_caption(table: Table) -> str:
    """From its headings, as in "Revenue and orders by region"."""
    names = [" ".join(text_of(cell).replace("_", " ").split()) for cell in table.header]
    numeric = numeric_columns(table)
    keys = table.labels or (numeric.index(True) if any(numeric) else 0)
    if not names or keys == column_count(table):
        return ""
    values, labels = _listed(names[keys:]), _listed(names[:keys])
    return _sentence_case(f"{values} by {labels}" if values and labels else values or labels)


def _listed(names: list[str]) -> str:
    names = [name for name in names if name not in ("", "...", "…")]
    if len(names) > MAX_NAMED_COLUMNS:
        names = [*names[:2], "other columns"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _captioned(figure: Figure) -> Figure:
    axes = dict(reversed(_AXIS.findall(figure.alt)))
    value, key = axes.get("y") or axes.get("theta"), axes.get("x") or axes.get("color")
    by_axes = f"{value} by {key}" if value and key else value or key or ""
    return replace(figure, caption=_title(figure) or _sentence_case(by_axes.replace("_", " ")))


def _title(figure: Figure) -> str:
    if found := _TITLE.match(figure.alt):
        return found[1]
    output = figure.output or {}
    design = (plotly_in(output) or {}).get("layout") or spec_in(output) or {}
    title = design.get("title") if isinstance(design, dict) else ""
    title = title.get("text") if isinstance(title, dict) else title
    return title if isinstance(title, str) else ""


def _sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
