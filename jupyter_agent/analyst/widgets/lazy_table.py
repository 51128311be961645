"""The table widget for a frame that lives in an engine, such as Dask or Spark."""

import warnings
from typing import Any

import narwhals as nw
from traitlets import Unicode

from ...base.errors import UsageError
from ...data.lazy import column_kinds, is_dask
from .base import AnsweringWidget, Json
from .filters import OPERATORS, compared_with_date, comparisons, is_ordering, number_in
from .table import MAX_COLUMNS, PAGE_ROWS, cut, texts

#: An engine can't jump to a row, so each page fetches those before it too.
MAX_ROWS = 10_000


class LazyTableWidget(AnsweringWidget):
    """It computes nothing until the user asks for rows, and never counts them."""

    _view_name = Unicode("TableView").tag(sync=True)

    def __init__(self, frame: Any) -> None:
        kinds = column_kinds(frame)
        self._columns = [(name, kind) for name, (_, kind) in kinds.items()][:MAX_COLUMNS]
        self._frame = frame
        headers = [
            {"name": cut(str(name)), "dtype": cut(kinds[name][0]), "numeric": kind == "number"}
            for name, kind in self._columns
        ]
        sizes = {"total": None, "width": len(kinds), "size": PAGE_ROWS, "levels": 0}
        super().__init__({"columns": headers, **sizes, "start": 0, "count": None, "rows": []})

    def answer(self, request: Json) -> Json:
        start = max(int(request["start"]), 0)
        if start >= MAX_ROWS:
            raise UsageError(f"Only the first {MAX_ROWS:,} rows can be paged. Filter or sort them.")
        rows = self._first(start + PAGE_ROWS + 1, request.get("filters") or {}, request.get("sort"))
        columns = [texts(column) for _, column in rows.iloc[start : start + PAGE_ROWS].items()]
        count = len(rows) if len(rows) <= start + PAGE_ROWS else None
        return {"start": start, "count": count, "rows": [*map(list, zip(*columns, strict=True))]}

    def _first(self, rows: int, filters: Json, sort: Json | None) -> Any:
        names, dask = [name for name, _ in self._columns], is_dask(self._frame)
        frame = self._frame[names] if dask else nw.from_native(self._frame).select(*names)
        for number, text in filters.items():
            name, kind = self._columns[int(number)]
            for test in _tests(frame[name] if dask else nw.col(name), kind, text.strip(), dask):
                frame = frame[test] if dask else frame.filter(test)
        if not dask:
            if sort:
                by, descending = names[sort["column"]], sort["descending"]
                frame = frame.sort(by, descending=descending, nulls_last=True)
            return frame.head(rows).collect().to_pandas()
        if sort:
            frame = frame.sort_values(names[sort["column"]], ascending=not sort["descending"])
        with warnings.catch_warnings(action="ignore"):  # That there are fewer rows.
            first = frame.head(rows)
            return first if len(first) == rows else frame.head(rows, npartitions=-1)


def _tests(column: Any, kind: str, text: str, dask: bool) -> list[Any]:
    if not text:
        return []
    absent = column.isna() if dask else column.is_null()
    if text.lower() in ("missing", "!missing"):
        return [~absent if text.startswith("!") else absent]
    return [~absent, *_tests_of_values(column, kind, text, dask)]


def _tests_of_values(column: Any, kind: str, text: str, dask: bool) -> list[Any]:
    if kind == "number":
        return [OPERATORS[sign](column, number_in(written)) for sign, written in comparisons(text)]
    if kind == "date":
        column = column.dt.tz_localize(None) if dask else column.cast(nw.Datetime("us"))
        return [compared_with_date(column, sign, written) for sign, written in comparisons(text)]
    if is_ordering(text):
        raise UsageError("This column holds text. Convert it to dates or numbers to compare it.")
    words = column.astype(str).str.lower() if dask else column.cast(nw.String).str.to_lowercase()
    wanted, plain = text.removeprefix("=").lower(), {"regex": False} if dask else {"literal": True}
    if text.startswith("!="):
        return [words != text[2:].lower()]
    return [words == wanted if text.startswith("=") else words.str.contains(wanted, **plain)]
