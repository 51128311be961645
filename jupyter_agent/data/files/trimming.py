"""The lines that check a table's header and leave out the rows that aren't data.

Rows are recognised by their content, never by their number, so the cell works when the file grows.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ...base.errors import UsageError
from ...code.writing import literal, regex_code
from .layout import Layout
from .rows import Row, is_total
from .table import FRAME, column, layout_assertion
from .totals import NOTE, OTHER_TABLE, TOTAL, label

_CHECKED_NAMES, _MOST_MARKERS = 12, 50


@dataclass(frozen=True)
class Marker:
    """What distinguishes a row from the data: a text in one column, a gap in another, or both."""

    name: str = ""
    regex: str = ""
    gap: str = ""


class Trimming:
    def __init__(self, layout: Layout, is_missing: Callable[[str, str], bool]) -> None:
        self._layout = layout
        self._is_missing = is_missing
        self._data = [self._cells(row) for row in layout.body]

    def lines(self) -> list[str]:
        layout = self._layout
        lines = self._header_lines()
        extras = [row for row in layout.extras if any(map(str.strip, self._cells(row).values()))]
        if len(extras) < len(layout.extras) or layout.is_beside_another:
            has_spaces = any(self._cells(row) for row in layout.extras if not row.filled)
            blanking = '.replace(r"^\\s+$", float("nan"), regex=True)' if has_spaces else ""
            lines.append(f'{FRAME} = {FRAME}{blanking}.dropna(how="all")')
        end = layout.body[-1].index if layout.body else -1
        why = layout.left_out
        footer = [r for r in extras if r.index > end and why[r.index] in (TOTAL, NOTE, OTHER_TABLE)]
        inside = [row for row in extras if row.index < (footer[0].index if footer else 1e18)]
        if markers := self.markers(inside):
            lines.append(f"_extra = {self._test(markers)}")
            if any(why[row.index] == TOTAL for row in inside):
                lines.append(layout_assertion("_extra.any()"))
            lines.append(f"{FRAME} = {FRAME}[~_extra]")
        below = extras[len(inside) :]
        if below := [row for row in below if not self._has(self._cells(row), markers)]:
            lines += self._footer_lines(below)
        if lines and lines[-1].startswith(f"{FRAME} = "):
            lines[-1] += ".reset_index(drop=True)"
        return lines

    def markers(self, rows: Sequence[Row]) -> list[Marker]:
        """Markers that together match each of these rows, and no row of data."""
        markers: list[Marker] = []
        for row in rows:
            if self._has(cells := self._cells(row), markers) or not cells:
                continue
            fitting = (
                marker for marker in self._candidates(row, cells) if self._has(cells, [marker])
            )
            safe = (s for s in fitting if not any(self._has(data, [s]) for data in self._data))
            if len(markers) == _MOST_MARKERS or not (marker := next(safe, None)):
                reason = self._layout.left_out.get(row.index, "the header")
                raise UsageError(
                    f"In {self._layout.file}, line {row.line} is no data ({reason}), but a cell "
                    "couldn't tell such lines from the data. Fix or delete them."
                )
            markers.append(marker)
        return markers

    def _header_lines(self) -> list[str]:
        layout = self._layout
        lines = []
        if layout.names_as_read:
            names = layout.names_as_read[:_CHECKED_NAMES]
            cut = "" if names == layout.names_as_read else f"[:{len(names)}]"
            if layout.options or layout.extras:
                lines.append(layout_assertion(f"list({FRAME}){cut} == {literal(names)}"))
            if layout.names_as_read != layout.names:
                lines.append(f"{FRAME}.columns = {FRAME}.columns.str.strip()")
            return lines
        for at, row in enumerate(layout.top):
            if row.index not in layout.left_out:
                found = f"{FRAME}.iloc[{at}].dropna(){'.map(str)' if layout.is_sheet else ''}"
                cells = [getattr(cell, "in_full", cell) for cell in self._cells(row).values()]
                lines.append(layout_assertion(f"list({found}) == {literal(cells, packed=True)}"))
        return [*lines, f"{FRAME} = {FRAME}.iloc[{len(layout.top)}:]"] if lines else []

    def _footer_lines(self, rows: list[Row]) -> list[str]:
        """All is cut from the footer's first row on, so the cell checks that no data is there."""
        (marker,) = self.markers(rows[:1])
        check = "_footer.any()"
        if not marker.name or len(self._layout.names) == 1:
            check = f"_footer.sum() == {len(rows)}"
        elif all(self._layout.left_out[row.index] != OTHER_TABLE for row in rows):
            count = sum(len(self._cells(row)) > 1 for row in rows)
            filled = f"{FRAME}[_footer].count(axis=1).gt(1).sum() == {count}"
            check = filled if count else f"{check} and {filled}"
        test = self._test([marker])
        return [
            f"_footer = {f'({test})' if marker.regex and marker.gap else test}.cummax()",
            layout_assertion(check),
            f"{FRAME} = {FRAME}[~_footer]",
        ]

    def _cells(self, row: Row) -> dict[str, str]:
        """As pandas will have them, without the missing ones."""
        cells = row.read or row.cells
        named = ((name, cells[at]) for at, name in self._layout.columns.items() if at < len(cells))
        return {name: cell for name, cell in named if not self._is_missing(name, cell)}

    def _usual_names(self) -> list[str]:
        """The columns that the data fills, with the fullest and shortest first."""
        counts = {name: sum(name in row for row in self._data) for name in self._layout.names}
        usual = [name for name in counts if counts[name] * 2 >= max(counts.values())]
        return sorted(usual, key=lambda name: (-counts[name], len(name)))

    def _candidates(self, row: Row, cells: dict[str, str]) -> Iterator[Marker]:
        """The most general first, since next month's rows won't be quite the same."""
        gaps = [name for name in self._usual_names() if name not in cells]
        texts = {name: cell for name, cell in cells.items() if cell.strip()}
        total = label(row)
        labels = [name for name in texts if texts[name].strip() == total]
        if self._layout.left_out.get(row.index) == TOTAL and not total and row.first[:1].isdigit():
            yield from (Marker(gap=gap) for gap in gaps)
        for name in labels or [*texts][:1]:
            first, *rest = texts[name].split()
            if rest and is_total(rest[-1]) and not is_total(texts[name]):
                general = f" {_regex(rest[-1])}{' *' if texts[name].endswith(' ') else ''}$"
            elif rest or row.is_rule:
                indent = texts[name][: texts[name].index(first)]
                general = "^" + _regex(indent + (first[:3] if row.is_rule else first))
            else:
                general = f"^{_regex(texts[name])}$"
            yield from (Marker(name, general, gap) for gap in gaps or [""])
        for name, text in texts.items():
            yield Marker(name, f"^{_regex(text)}$")
        for name, text in texts.items():
            yield Marker(name, f"^{_escaped(text)}$")

    @staticmethod
    def _has(cells: dict[str, str], markers: Sequence[Marker]) -> bool:
        return any(
            marker.gap not in cells and re.search(marker.regex, cells.get(marker.name, ""))
            for marker in markers
        )

    def _test(self, markers: list[Marker]) -> str:
        tests = []
        ordered = sorted(markers, key=lambda marker: (marker.name, marker.gap))
        for (name, gap), alike in groupby(ordered, lambda marker: (marker.name, marker.gap)):
            regex = "|".join(marker.regex for marker in alike)
            texts = f"{column(name)}.astype(str)" if self._layout.is_sheet else column(name)
            has_text = f"{texts}.str.contains({regex_code(regex)}, na=False)"
            if word := re.fullmatch(r"\^([\w :]+)\$", regex):
                has_text = f"{column(name)}.eq({literal(word[1])})"
            has_gap = f"{column(gap)}.isna()"
            tests.append(" & ".join(filter(None, [name and has_text, gap and has_gap])))
        return "(\n    " + "\n    | ".join(tests) + "\n)" if tests[1:] else tests[0]


def _escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?()[\]{}|]", r"\\\g<0>", text)


def _regex(text: str) -> str:
    """Dates and counts change from one month to the next."""
    return re.sub("[0-9]+", r"\\d+", _escaped(text))
