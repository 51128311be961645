"""Making a table fit a page or a slide, and easy to read."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from .blocks import Spans, Table, spans_of, text_of

#: Widths are in characters. Longer text wraps.
MAX_COLUMN_WIDTH = 36
#: A column of text gives up its room down to this, before a table is split.
MIN_TEXT_WIDTH = 18
PADDING = 3
MISSING = "–"

_NUMBER = re.compile(r"[-−+]?[$€£]?(\d[\d,]*\.?\d*|\.\d+)(e[-+]?\d+)? ?%?|-?inf", re.IGNORECASE)
_FLOAT = re.compile(r"-?\d{1,20}\.(?P<decimals>\d+)(?P<exponent>e[-+]\d\d)?")
_NO_VALUE = ("NaN", "nan", "NaT", "<NA>", "null")
_BLANK = ("", "...", "..", "…", MISSING, *_NO_VALUE)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def width_of(text: str) -> float:
    """In digits, and on the wide side."""
    return sum(map(_width_of_character, text))


def _width_of_character(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 2
    if character in "MWmw@%":
        return 1.7
    return 1.25 if character.isupper() else 0.6 if character in " .,:;'iljt" else 1


def column_count(table: Table) -> int:
    return len(table.header or table.rows[0])


def numeric_columns(table: Table) -> list[bool]:
    """These are aligned to the right."""
    found = []
    for column in range(column_count(table)):
        cells = ([s for s in row[column] if "warning" not in s.styles] for row in table.rows)
        texts = [text for text in map(text_of, cells) if text not in _BLANK]
        is_numeric = all(is_number(text.removesuffix(" million")) for text in texts)
        found.append(column >= table.labels and is_numeric)
    return found


def parts(table: Table, room: float) -> Iterator[tuple[Table, list[float]]]:
    """The table in parts that fit, with their columns' widths. Each part has the rows' labels."""
    least, best = zip(*(_widths(table, n) for n in range(column_count(table))), strict=True)
    labels = list(range(table.labels or 1))
    if sum(least[n] for n in labels) > room / 2:
        labels = labels[:1]
    groups = [list(labels)]
    for column in range(len(labels), len(least)):
        if len(groups[-1]) > len(labels) and sum(least[n] for n in [*groups[-1], column]) > room:
            groups.append(list(labels))
        groups[-1].append(column)
    for number, group in enumerate(groups, 1):
        needed, wanted = sum(least[n] for n in group), sum(best[n] for n in group)
        share = min(max(room - needed, 0) / max(wanted - needed, 1), 1)
        widths = [(least[n] + share * (best[n] - least[n])) * min(room / needed, 1) for n in group]
        part = with_columns(table, group)
        if len(groups) > 1:
            caption = f"{table.caption} (part {number} of {len(groups)})".strip()
            part = replace(part, caption=caption, note=table.note if group is groups[-1] else "")
        yield part, widths


def _widths(table: Table, column: int) -> tuple[float, float]:
    """What a column needs so that no word is broken, and so that no line is."""
    heading = text_of(table.header[column]) if table.header else ""
    texts = [text_of(row[column]) for row in table.rows]
    bold = 1.1
    words = [width_of(word) for text in texts for word in text.split()]
    words += [width_of(word) * bold for word in heading.split()]
    longest = max(map(width_of, texts), default=0)
    least = min(max([*words, min(longest, MIN_TEXT_WIDTH), 1]), MAX_COLUMN_WIDTH)
    best = min(max(longest, width_of(heading) * bold), 2 * MAX_COLUMN_WIDTH)
    return least + PADDING, max(least, best) + PADDING


def with_columns(table: Table, columns: list[int]) -> Table:
    return replace(
        table,
        header=[table.header[n] for n in columns] if table.header else [],
        rows=[[row[n] for n in columns] for row in table.rows],
        labels=sum(n < table.labels for n in columns),
    )


def for_a_reader(table: Table) -> Table:
    """A library's table without its row numbers, and with no more decimals than can be read."""
    if _has_row_numbers(table):
        table = with_columns(table, list(range(1, column_count(table))))
    columns = [[row[n] for row in table.rows] for n in range(column_count(table))]
    columns[table.labels :] = map(_rounded, columns[table.labels :])
    return replace(table, rows=[list(row) for row in zip(*columns, strict=True)])


def _has_row_numbers(table: Table) -> bool:
    """An index with no name. It may be the years or the classes, unless text labels the rows."""
    if table.labels != 1 or column_count(table) < 3 or not table.header or table.header[0]:
        return False
    labels = [text for row in table.rows if (text := text_of(row[0])) not in _BLANK]
    if not all(label.isdecimal() and len(label) < 12 for label in labels):
        return False
    numbers = sorted(map(int, labels))
    are_classes = numbers[:1] != [0] and numbers[1:] == [number + 1 for number in numbers[:-1]]
    return not numeric_columns(table)[1] and not are_classes


def _rounded(cells: list[Spans]) -> list[Spans]:
    texts = [MISSING if text in _NO_VALUE else text for text in map(text_of, cells)]
    floats = [_FLOAT.fullmatch(text) for text in texts if text not in _BLANK]
    found = [match for match in floats if match]
    sizes = [size for match in found if (size := abs(float(match[0])))] or [1]
    if not found or len(found) < len(floats) or min(sizes) < 1e-4:
        return [spans_of(text) for text in texts]
    scale, unit = 1.0, ""
    if not any(match["exponent"] for match in found):
        shown = max(len(match["decimals"].rstrip("0")) for match in found)
    elif max(sizes) < 1e7:
        shown = 0 if min(sizes) >= 100 else -1
    else:  # pandas shows seven digits, so writing the number out would claim more.
        scale, unit = 1e6, " million"
        shown = 2 if max(sizes) < 1e11 and min(sizes) >= 1e5 else -1
    if shown < 0:
        return [spans_of(text) for text in texts]
    # Up to three decimals were probably chosen. Otherwise the smallest keeps three digits.
    needed = max(2, 2 - math.floor(math.log10(min(sizes))))
    decimals = shown if shown <= 3 else min(shown, needed)
    form = f"{',' if max(sizes) >= 10_000 else ''}.{decimals}f"  # Years get no separator.
    return [
        spans_of(text if text in _BLANK else format(float(text) / scale, form) + unit)
        for text in texts
    ]
