"""Polars gives groups in any order, so its tables are compared as sets of rows."""

import re
from collections import Counter
from collections.abc import Iterable

from .outputs import Output

_UNORDERED = re.compile(r"\.(group_?by|unique|value_counts|join|mode|partition_by|pivot)\(")
_ORDERED = re.compile(r"\.(sort|top_k|bottom_k)\(|\b(sort|maintain_order)=True")
_TEXT_TABLE = re.compile(r"(?m)^(╞═.*\n)((?:│.*\n)*)")
_HTML_TABLE = re.compile(r"(?s)(<small>shape: .*?<tbody>)(.*?)(?=</tbody>)")
_ROW = re.compile(r"(?ms)^│.*?\n|<tr>.*?</tr>")
_GAP = re.compile(r"^│( …\s+[┆│])+$|^<tr>(<td>&hellip;</td>)+</tr>$")


def may_be_unordered(sources: Iterable[str]) -> bool:
    """`sources` are those of the cells that a cell needs, from the top, and then its own."""
    code = "\n".join(sources)
    *before, rest = _UNORDERED.split(code)
    return "polars" in code and bool(before) and not _ORDERED.search(rest)


def in_saved_order(saved: list[Output], fresh: list[Output], whole: list[str]) -> list[Output]:
    """`fresh`, with each table's rows as they were saved, if `whole` tables have all of those."""
    tables = [
        list(map(_cells, _ROW.findall(found[2]))) for text in whole for found in _tables(text)
    ]
    old = [found for output in saved for text in _texts(output) for found in _tables(text)]

    def rewritten(text: str, form: re.Pattern[str]) -> str:
        def rows(found: re.Match[str]) -> str:
            waiting = next((one for one in old if one.re is form), None)
            if waiting is None:
                return found[0]
            old.remove(waiting)
            wanted = [
                _cells(row) for row in _ROW.findall(waiting[2]) if not _GAP.match(row.strip())
            ]
            shown = [_cells(row) for row in _ROW.findall(found[2]) if not _GAP.match(row.strip())]
            is_same = any(_within(wanted, one) and _within(shown, one) for one in tables)
            return found[1] + waiting[2] if is_same and len(wanted) == len(shown) else found[0]

        return form.sub(rows, text)

    def with_rows(output: Output) -> Output:
        if "text" in output:
            return output | {"text": rewritten(output["text"], _TEXT_TABLE)}
        forms = {"text/plain": _TEXT_TABLE, "text/html": _HTML_TABLE}
        data = output.get("data", {})
        changed = {
            mime: rewritten(data[mime], form) for mime, form in forms.items() if mime in data
        }
        return output | {"data": data | changed} if data else output

    return list(map(with_rows, fresh))


def _texts(output: Output) -> list[str]:
    data = output.get("data", {})
    return [output.get("text", ""), data.get("text/plain", ""), data.get("text/html", "")]


def _tables(text: str) -> list[re.Match[str]]:
    return [*_TEXT_TABLE.finditer(text), *_HTML_TABLE.finditer(text)]


def _cells(row: str) -> str:
    return " ".join(row.split())


def _within(rows: list[str], table: list[str]) -> bool:
    return not Counter(rows) - Counter(table)
