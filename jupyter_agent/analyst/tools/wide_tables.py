"""A table that pandas has wrapped into blocks, with each row on one line again.

The blocks repeat the index and pad each value to its heading, which can be most of the text.
"""

import re
from html import unescape

from ...base.metadata import Output

_WRAPPED = re.compile(r"(?m)  \\$")
_ROW = re.compile(r"(?s)<tr\b[^>]*>(.*?)</tr>")
_CELL = re.compile(r"(?s)<t[hd]\b([^>]*)>(.*?)</t[hd]>")
_SIZE = re.compile(r"\[\d+ rows x \d+ columns\]\Z")


def unwrapped(output: Output) -> Output:
    """It is read from the HTML, as the text doesn't show where a heading with spaces ends."""
    data = output.get("data", {})
    text, html = str(data.get("text/plain", "")), str(data.get("text/html", ""))
    if not (_WRAPPED.search(text) and html.count('class="dataframe"') == 1):
        return output
    lines = [" | ".join(row).rstrip() for row in _rows(html)]
    return {**output, "data": {**data, "text/plain": "\n".join(lines + _SIZE.findall(text))}}


def _rows(html: str) -> list[list[str]]:
    """A label that spans rows or columns is repeated in each."""
    rows = _ROW.findall(html)
    grid: list[dict[int, str]] = [{} for _ in rows]
    for number, row in enumerate(rows):
        column = 0
        for attributes, content in _CELL.findall(row):
            while column in grid[number]:
                column += 1
            places = range(column, column + _span("col", attributes))
            for cells in grid[number : number + _span("row", attributes)]:
                cells.update(dict.fromkeys(places, unescape(content).replace("|", "\\|")))
    return [[cells[place] for place in sorted(cells)] for cells in grid]


def _span(kind: str, attributes: str) -> int:
    found = re.search(rf'{kind}span="(\d{{1,4}})"', attributes)
    return int(found[1]) if found else 1
