"""The table widget. The frame stays in the kernel, and the page gets a few rows at a time."""

from typing import Any

import pandas as pd
from traitlets import Unicode

from ..charts.source import name_of
from ..phrases import clipped
from .answering import AnsweringWidget, Json
from .rows import Positions, matching, sorted_positions

PAGE_ROWS = 10
MAX_COLUMNS = 100
MAX_CELL_CHARACTERS = 200
#: In a larger frame, missing values are counted in a sample.
MAX_COUNTED_CELLS = 5_000_000
SAMPLE_ROWS = 20_000


class TableWidget(AnsweringWidget):
    _view_name = Unicode("TableView").tag(sync=True)

    def __init__(self, frame: pd.DataFrame) -> None:
        # Under copy-on-write, this keeps the values that were displayed, and costs nothing yet.
        self._frame = frame.iloc[:, :MAX_COLUMNS].copy(deep=False)
        self._levels = frame.index.nlevels
        self._query: Json = {"sort": None, "filters": {}}
        self._positions: Positions | None = None
        headers = [self._header(i) for i in range(self._levels + self._frame.shape[1])]
        sizes = {"total": len(frame), "width": frame.shape[1], "size": PAGE_ROWS}
        super().__init__({"columns": headers, "levels": self._levels, **sizes, **self._page(0)})

    def answer(self, request: Json) -> Json:
        query: Json = {"sort": request.get("sort"), "filters": request.get("filters") or {}}
        if query != self._query:
            self._positions, self._query = self._find(query["filters"], query["sort"]), query
        return self._page(int(request["start"]))

    def _column(self, number: int, rows: Any = slice(None)) -> "pd.Series[Any]":
        """The index's levels come first."""
        if number < self._levels:
            return pd.Series(self._frame.index[rows].get_level_values(number))
        return self._frame.iloc[:, number - self._levels].iloc[rows]

    def _header(self, number: int) -> Json:
        frame = self._frame
        step = 1 if frame.size <= MAX_COUNTED_CELLS else max(len(frame) // SAMPLE_ROWS, 1) | 1
        column = self._column(number, slice(None, None, step))
        return {
            "name": "" if column.name is None else cut(name_of(column.name)),
            "dtype": cut(str(column.dtype)),
            "missing": round(column.isna().mean() * len(frame)),
            "estimated": step > 1,
            "numeric": column.dtype.kind in "iuf",
        }

    def _find(self, filters: Json, sort: Json | None) -> Positions | None:
        positions = None
        for number, text in filters.items():
            if text.strip():
                column = self._column(int(number), slice(None) if positions is None else positions)
                found = matching(column, text.strip())
                positions = found if positions is None else positions[found]
        if sort:
            column = self._column(sort["column"], slice(None) if positions is None else positions)
            order = sorted_positions(column, descending=sort["descending"])
            positions = order if positions is None else positions[order]
        return positions

    def _page(self, start: int) -> Json:
        count = len(self._frame if self._positions is None else self._positions)
        start = max(min(start, (count - 1) // PAGE_ROWS * PAGE_ROWS), 0)
        rows: Any = slice(start, start + PAGE_ROWS)
        rows = rows if self._positions is None else self._positions[rows]
        numbers = range(self._levels + self._frame.shape[1])
        columns = [texts(self._column(number, rows)) for number in numbers]
        return {"start": start, "count": count, "rows": [*map(list, zip(*columns, strict=True))]}


def texts(column: "pd.Series[Any]") -> list[str | None]:
    """None is a missing value."""
    if column.dtype.kind == "f":  # As pandas prints them, with the points in line.
        bare = column.astype(float).reset_index(drop=True)  # An index's name would get a line.
        lines = bare.to_string(index=False, name=False, max_rows=None)
        shown = [line.strip() for line in lines.split("\n")][: len(column)]
    elif column.dtype.kind == "M":
        shown = column.astype(str).tolist()
    else:
        shown = [cut(str(value)) for value in column.tolist()]
    return [None if absent else text for text, absent in zip(shown, column.isna(), strict=True)]


def cut(text: str) -> str:
    return clipped(text, MAX_CELL_CHARACTERS).encode("utf-8", "replace").decode()
