"""Differences between two runs that are not changes in the result.

These are memory addresses, timings, float rounding, and the order of the rows in Polars' groups.
"""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from ...base.metadata import Output
from ...code.source import constants_in, find_all, names_in, parse_cell

#: Tight, so that two readings of the clock, in seconds since 1970, aren't taken for the same.
RELATIVE_NOISE = 1e-11
ABSOLUTE_NOISE = 1e-14

_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_DURATION = rf"{_NUMBER} ?(?:[nµμum]?s|secs?|(?:milli|micro)?seconds?|mins?|minutes?)\b"
_FLOAT = re.compile(r"((?<![\w.])-?\d+(?:\.\d*(?:[eE][-+]?\d+)?|[eE][-+]?\d+)(?![\w.]))")
_FIT_TIME = r"\b(?:mean_|std_)?(?:fit|score)_time"
_ALWAYS = [
    (re.compile(pattern, re.MULTILINE), mask)
    for pattern, mask in (
        (r"(?<= at )0x[0-9a-fA-F]{4,}|\b0x(?:0000)?[0-9a-fA-F]{12}\b", "0x…"),
        (r"<matplotlib\.figure\.Figure .*>|<Figure size .*>", "<Figure>"),
        (r"ipykernel_\d+[/\\]\d+\.py|<ipython-input-[\w-]+>|Cell In\[\d+\]", "<cell>"),
        (rf"^CPU times: (user|total).*|^Wall time: (\d+[dh] )*{_DURATION}.*", ""),
        (rf"^.*{_DURATION} per loop\b.*|^The slowest run took .*", ""),
        (r"\[[\d:]+(<[\d:?]+)?, +[\d.?]+ ?(\w*/s|s/\w+)", "[<time>"),  # tqdm
        (rf"({_DURATION} )?{_DURATION}/(step|epoch|sample)", "<time>"),  # Keras
        (
            r"\bDate:\s+\w{3}, \d\d \w{3} \d{4}|\bTime:\s+\d\d:\d\d:\d\d(?=\s+(Log-L|Pearson|BIC))",
            "",
        ),
        (rf"(total time=|elapsed:) *{_DURATION}", "<time>"),  # scikit-learn
        (rf"({_FIT_TIME}['\"]: (?:\w+\.\w+\(|array\(\[)?)[\d\s.,e+-]+(?=[\]),}}])", r"\1<time>"),
        (rf"^({_FIT_TIME}:?)( +[\d.e+-]+)+ *$", r"\1 <time>"),
    )
]
# A set's order differs from one process to the next.
_SET = re.compile(r"\{[^{}\n]{1,5000}\}")
_TIMER = r"\b(?:time|perf_counter|monotonic|process_time|default_timer|timer|now)(?:_ns)?\(\)"
_READS_TIMER = re.compile(rf"(\w+)\s*=\s*[\w.]*{_TIMER}")
_PRINTS_BARE = re.compile(rf"(?m)^(print\()?(round\()?[\w.]*{_TIMER}\s*-\s*\w+\b(?![.(])")
_TIMING_LABEL = re.compile(r"(?i)elapsed|\btook\b|\btaken\b|runtime|duration|\btime\b|done in")

_UNORDERED = re.compile(r"\.(group_?by|unique|value_counts|join|mode|partition_by|pivot)\(")
_ORDERED = re.compile(r"\.(sort|top_k|bottom_k)\(|\b(sort|maintain_order)=True")
_TEXT_TABLE = re.compile(r"(?m)^(╞═.*\n)((?:│.*\n)*)")
_HTML_TABLE = re.compile(r"(?s)(<small>shape: .*?<tbody>)(.*?)(?=</tbody>)")
_ROW = re.compile(r"(?ms)^│.*?\n|<tr>.*?</tr>")
_GAP = re.compile(r"^│( …\s+[┆│])+$|^<tr>(<td>&hellip;</td>)+</tr>$")


def measures_time(source: str, sources_above: str) -> bool:
    """Only then is "12 min" a timing. Anywhere else it is data."""
    names = set(_READS_TIMER.findall(f"{sources_above}\n{source}"))
    subtracted = re.findall(r"-\s*(\w+)\b(?![.(])", source)
    return bool(names.intersection(subtracted) or re.search(r"\btimeit\(", source))


def without_noise(text: str, source: str, *, timed: bool) -> list[str]:
    for pattern, mask in _ALWAYS:
        text = pattern.sub(mask, text)
    text = _SET.sub(_in_order, text)
    if source.lstrip().startswith("%%writefile"):
        text = re.sub(r"\AOverwriting ", "Writing ", text)
    lines = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
    lines = list(_without_fit_times(lines)) if "_time" in text else lines
    if not timed:
        return lines
    is_bare = bool(_PRINTS_BARE.search(source))
    of_data, of_timings, of_results = _labels(source)
    return [
        line
        if any(label in line for label in of_data) and not any(t in line for t in of_timings)
        else _without_timings(line, is_bare, of_results)
        for line in lines
    ]


def _without_fit_times(lines: list[str]) -> Iterator[str]:
    """In a frame of scikit-learn's results. Its rows have an index, and its header has none."""
    columns: list[int] = []
    for line in lines:
        words = line.split(" ")
        if not any(re.fullmatch(_NUMBER, word) for word in words) and "<time>" not in line:
            columns = [at + 1 for at, word in enumerate(words) if re.fullmatch(_FIT_TIME, word)]
        timings = (at for at in columns if at < len(words) and re.fullmatch(_NUMBER, words[at]))
        for at in timings:
            words[at] = "<time>"
        yield " ".join(words)


def _in_order(found: re.Match[str]) -> str:
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        if isinstance(items := ast.literal_eval(found[0]), set):
            return "{" + ", ".join(sorted(map(repr, items))) + "}"
    return found[0]


def _labels(source: str) -> tuple[list[str], list[str], list[str]]:
    """The first words of each `print` without a timing, and of each with one.

    The third list has the words before the other values that a `print` with a timing shows.
    """
    tree = parse_cell(source)
    timings: set[str] = set()

    def is_timing(value: ast.AST) -> bool:
        reads_timer = re.search(_TIMER, ast.unparse(value))
        return bool(reads_timer or any(find_all(value, ast.Sub)) or names_in(value) & timings)

    for node in sorted(find_all(tree, ast.stmt), key=lambda node: node.lineno):
        if isinstance(node, ast.Assign | ast.AugAssign) and is_timing(node.value):
            timings |= {n.id for n in find_all(node, ast.Name) if isinstance(n.ctx, ast.Store)}
    of_data, of_timings, of_results = list[str](), list[str](), list[str]()
    for call in find_all(tree, ast.Call):
        if getattr(call.func, "id", "") != "print":
            continue
        if words := re.search(r"[^\W\d_][^\d{%\n]{2,}", "\n".join(map(str, constants_in(call)))):
            (of_timings if is_timing(call) else of_data).append(" ".join(words[0].split()))
        pieces = [piece for one in call.args for piece in getattr(one, "values", [one])]
        for text, value in pairwise(pieces if is_timing(call) else ()):
            if isinstance(text, ast.Constant) and not is_timing(value):
                of_results += re.findall(r"[^\W\d_]{2,}\W*$", str(text.value).strip())
    return of_data, of_timings, of_results


def _without_timings(line: str, is_bare: bool, of_results: list[str]) -> str:
    def mask(found: re.Match[str]) -> str:
        is_result = line[: found.start()].rstrip().endswith(tuple(of_results))
        return found[0] if is_result else "<time>"

    masked = re.sub(rf"{_DURATION}|\b\d:\d\d:\d\d\.\d+", mask, line)
    if masked == line and (label := _TIMING_LABEL.search(line)):
        return line[: label.end()] + re.sub(_NUMBER, "<time>", line[label.end() :], count=1)
    return "<time>" if is_bare and re.fullmatch(_NUMBER, line) else masked


def same_line(one: str, other: str) -> bool:
    if one == other:
        return True
    ours, theirs = _FLOAT.split(one), _FLOAT.split(other)
    words = ["".join(text.split()) for text in ours[::2]]  # An array pads its numbers.
    return words == ["".join(text.split()) for text in theirs[::2]] and all(
        _is_close(float(a), float(b)) for a, b in zip(ours[1::2], theirs[1::2], strict=True)
    )


def first_difference(one: Any, other: Any, place: str = "") -> str | None:
    """Where two JSON values differ, with both values."""
    if isinstance(one, dict) and isinstance(other, dict):
        pairs = [(f"{place}.{key}", one.get(key), other.get(key)) for key in {**one, **other}]
    elif isinstance(one, list) and isinstance(other, list):
        if len(one) != len(other):
            return f"{place.lstrip('.')} had {len(one):,} items, and now has {len(other):,}"
        pairs = [(f"{place}[{at}]", one[at], other[at]) for at in range(len(one))]
    else:
        are_numbers = isinstance(one, int | float) and isinstance(other, int | float)
        has_float = are_numbers and (isinstance(one, float) or isinstance(other, float))
        if one == other or (has_float and _is_close(one, other)):
            return None
        return f"{place.lstrip('.')} was {one!r:.80}, and now is {other!r:.80}"
    return next(filter(None, (first_difference(a, b, at) for at, a, b in pairs)), None)


def _is_close(one: float, other: float) -> bool:
    if math.isnan(one) and math.isnan(other):
        return True
    small, large = sorted((abs(one), abs(other)))
    if small and large / small > 1000:  # As two p-values may be. Rounding gives zero, or its like.
        return False
    return math.isclose(one, other, rel_tol=RELATIVE_NOISE, abs_tol=ABSOLUTE_NOISE)


def may_be_unordered(sources: Iterable[str]) -> bool:
    """`sources` are those of the cells that a cell needs, from the top, and then its own."""
    code = "\n".join(sources)
    *before, rest = _UNORDERED.split(code)
    return "polars" in code and bool(before) and not _ORDERED.search(rest)


def in_saved_order(saved: list[Output], fresh: list[Output], whole: list[str]) -> list[Output]:
    """`fresh` with each table's saved rows, if one of the `whole` tables has all those rows."""
    tables = [
        list(map(_cells, _ROW.findall(found[2]))) for text in whole for found in _tables(text)
    ]
    old = [found for output in saved for text in _table_texts(output) for found in _tables(text)]

    def rewritten(text: str, form: re.Pattern[str]) -> str:
        def rows(found: re.Match[str]) -> str:
            waiting = next((one for one in old if one.re is form), None)
            if waiting is None:
                return found[0]
            old.remove(waiting)
            wanted, shown = _shown_rows(waiting), _shown_rows(found)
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


def _table_texts(output: Output) -> list[str]:
    data = output.get("data", {})
    return [output.get("text", ""), data.get("text/plain", ""), data.get("text/html", "")]


def _tables(text: str) -> list[re.Match[str]]:
    return [*_TEXT_TABLE.finditer(text), *_HTML_TABLE.finditer(text)]


def _shown_rows(table: re.Match[str]) -> list[str]:
    return [_cells(row) for row in _ROW.findall(table[2]) if not _GAP.match(row.strip())]


def _cells(row: str) -> str:
    return " ".join(row.split())


def _within(rows: list[str], table: list[str]) -> bool:
    return not Counter(rows) - Counter(table)
