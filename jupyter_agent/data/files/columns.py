"""What each column holds, judged by its distinct values, and what is in doubt about it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from . import dates
from .numbers import STORED_NUMBER, Number, NumberStyle, number_style, parse_number, shapes_of
from .rows import DEFAULT_MISSING, MISSING, Typed, is_total, mentions_total
from .wording import listed, quoted

# A float holds 15 digits exactly, and one missing value turns whole numbers into floats.
_IDENTIFIER = re.compile(r"0\d+|\d{16,}|\+\d{9,}|0\d*( \d+)+")
_CODE = re.compile(r"[A-Z]{2,5}")
_PLACE_NAME = re.compile(r"(?i)country|iso|nation|region|continent|land\b|pays|pa[ií]s")
_CODE_NAME = re.compile(r"(?i)(code|version|phone|(\b|_)(tel|fax|id|sku|icd\W?\d*))\W*$")
_ALWAYS_CODE_NAME = re.compile(
    r"(?i)(\b|_)(zip|post(al)?)[ _]?(code)?\W*$(?<!post)|\bplz\b|phone\W*$"
)
_VERSION_NAME = re.compile(
    r"(?i)version|release|firmware|section|chapter|(\b|_)(ver|build|rev)(\b|_)"
)
# A writer of numbers would have put a point after the first digit, or a sign before the power.
_CODE_WITH_E = re.compile(r"\d{2,}[eE]\d+|\d[eE]\d{2,}")
_VERSION = re.compile(r"\d\d?\.(\d|[1-3]\d)")
_IP_ADDRESS = re.compile(r"\.".join([r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"] * 4))
_FORMULA_TEXT = re.compile(r'="[^"]*"')
_FEW_LABELS, _FEW_WORDS, _FEW_UNITS = 200, 20, 8
_IF_MISSING = "If it means missing, list it in na_values"
_SENTINELS = {f"-{'9' * count}{end}" for count in range(2, 7) for end in ("", ".0", ".9", ".99")}


@dataclass
class Column:
    name: str
    #: "stored" has nothing but values that the file itself gives a type.
    kind: Literal["empty", "stored", "text", "id", "number", "date"] = "text"
    #: The values that are text in the file and not missing, without their padding.
    texts: list[str] = field(default_factory=list)
    #: As they stand in the file: the words that mean missing, and those that only seem to.
    missing: list[str] = field(default_factory=list)
    not_missing: list[str] = field(default_factory=list)
    padded: bool = False
    #: With no-break spaces or the like, which pandas doesn't allow around a number.
    oddly_padded: bool = False
    has_stored: bool = False
    #: Whether pandas might turn some of its text into numbers.
    numeric_text: bool = False
    #: Written as ="007", which is how exports make Excel keep the zeros.
    in_formulas: bool = False
    style: NumberStyle | None = None
    decimal: str = "."
    formats: list[str] = field(default_factory=list)
    format: str = ""
    #: For years with two digits, the latest that is meant. 0 leaves that to pandas.
    last_year: int = 0
    #: Each is the rest of a sentence that begins with the column's name.
    doubts: list[str] = field(default_factory=list)


def read_columns(
    values: Mapping[str, Collection[str]], separator: str, *, by_options: bool = False
) -> list[Column]:
    """Where a column's own values leave a choice, the other columns and the separator make it."""
    columns = [judge(name, cells) for name, cells in values.items()]
    styles = [column.style for column in columns if column.style]
    proven = {mark for style in styles if len(style.decimals) == 1 for mark in style.decimals}
    proven_formats = [column.formats[0] for column in columns if len(column.formats) == 1]
    for column in columns:
        if column.style:
            _settle_number(column, column.style, proven, separator, by_options)
        elif column.formats:
            _settle_date(column, proven_formats, european=separator == ";" or "," in proven)
    return columns


def doubts(columns: list[Column]) -> Iterator[str]:
    """Columns with the same doubt share a sentence."""
    names = defaultdict(list)
    for column in columns:
        for doubt in column.doubts:
            names[doubt].append(column.name)
    return (f"{listed(group, 8)}: {doubt}." for doubt, group in names.items())


def judge(name: str, cells: Collection[str]) -> Column:
    written = [cell for cell in cells if not isinstance(cell, Typed)]
    present = [cell for cell in written if cell.strip() not in MISSING]
    stored = [cell for cell in cells if isinstance(cell, Typed)]
    column = Column(name, texts=list(dict.fromkeys(cell.strip() for cell in present)))
    column.missing = [cell for cell in written if cell.strip() in MISSING]
    column.padded = any(cell != cell.strip() for cell in present)
    column.oddly_padded = column.padded and any(c.strip(" \t") != c.strip() for c in present)
    column.has_stored = bool(stored)
    if stored and not present:
        column.kind = "stored"
    elif not present and all(cell.strip() in DEFAULT_MISSING for cell in column.missing):
        column.kind = "empty"
    elif present and not stored and _are_codes(column):
        column.kind = "id"
    elif not (present and (_as_dates(column, stored) or _as_numbers(column, stored))):
        _as_text(column, stored)
    if column.kind in ("number", "stored"):
        _doubt_plain_numbers(column, stored + column.texts)
    return column


def _are_codes(column: Column) -> bool:
    """Whether reading them as numbers would change them, now or once the file has grown."""
    texts = column.texts
    if not all(re.fullmatch(r"\d+([.eE]\d+)?", text) for text in texts):
        return False
    has_e, has_point = (any(mark in text.lower() for text in texts) for mark in "e.")
    if has_e and not has_point:
        return _is_named_as_code(column) or any(map(_CODE_WITH_E.fullmatch, texts))
    if _ALWAYS_CODE_NAME.search(column.name):
        return any(len(text) > 2 for text in texts)  # Not a flag, such as has_phone.
    if has_point and (_VERSION_NAME.search(column.name) or _is_named_as_code(column)):
        return not all(text.endswith(".0") or "." not in text for text in texts)
    # Numbers are written either all with their last zeros, or all without.
    decimals = {text.partition(".")[2] for text in texts}
    is_mixed = decimals & {"10", "20", "30"} and min(map(len, decimals)) == 1
    if is_mixed and all(map(_VERSION.fullmatch, texts)):
        column.doubts.append("read as versions, so 1.10 isn't 1.1. For numbers, use pd.to_numeric")
        return True
    return False


def _as_dates(column: Column, stored: list[Typed]) -> bool:
    texts = column.texts
    if any(dates.formats_like(cell, "") != [dates.ISO] for cell in stored):
        return False
    if _is_named_as_code(column) and all(re.fullmatch(r"\d\d?([-.]\d\d?){2}", t) for t in texts):
        return False  # Such as a bank's 20-11-04.
    shaped = (forms for text in texts[:3] if (forms := dates.formats_like(text, column.name)))
    unread = {form: dates.misfits(texts, form) for form in next(shaped, [])}
    fitting = [form for form, wrong in unread.items() if not wrong]
    if fitting and not ("" in (zones := dates.zones([*texts, *stored])) and len(zones) > 1):
        column.kind, column.formats = "date", dates.plausible(fitting, texts)
        return True
    if fitting:
        column.doubts.append("left as text, because only some of the times have a time zone")
    elif unread and not dates.NUMERIC & unread.keys():
        form = min(unread, key=lambda each: len(unread[each]))
        if len(unread[form]) <= len(texts) / 2:
            column.doubts.append(
                f"left as text, because the dates' format {form} doesn't fit "
                + listed(unread[form], 2)
            )
    return False


def _as_numbers(column: Column, stored: list[Typed]) -> bool:
    shapes = shapes_of(column.texts)
    # Amounts that are padded with zeros have decimals; identifiers don't.
    if any(map(_IDENTIFIER.fullmatch, shapes)) and not _has_marks(shapes):
        return False
    if _is_named_as_code(column) and any(re.match(r"0\d+\.|\+?\d+ \d", shape) for shape in shapes):
        return False
    if column.texts[1:] and all(map(_IP_ADDRESS.fullmatch, column.texts)):
        return False
    numbers: list[Number] = []
    for shape in shapes:
        if (number := parse_number(shape)) is None:
            return False
        numbers.append(number)
    style = number_style(numbers)
    if len(style.units) > 1:
        column.doubts.append(f"left as text, because it mixes {listed(sorted(style.units))}")
    elif style.decimals and all(map(STORED_NUMBER.fullmatch, stored)):
        if stored and "%" in style.units:  # Excel stores 5% as 0.05.
            column.doubts.append("left as it is, because it mixes numbers with percentages as text")
            return False
        column.kind, column.style = "number", style
        if "%" in style.units and any(not n.unit and n.digits.strip("0.,") for n in numbers):
            column.doubts.append("only some values have a %, so check that all are on one scale")
    elif all(number_style([number]).decimals for number in numbers) and not stored:
        column.doubts.append("left as text, because it mixes decimal points and decimal commas")
    return column.kind == "number"


def _is_named_as_code(column: Column) -> bool:
    return bool(_CODE_NAME.search(column.name)) and not dates.is_named_as_date(column.name)


def _has_marks(texts: Collection[str]) -> bool:
    return any("." in text or "," in text for text in texts)


def _as_text(column: Column, stored: list[Typed]) -> None:
    texts = column.texts
    words = [text for text in texts if parse_number(text) is None]
    column.numeric_text = len(words) < len(texts) or any(
        re.fullmatch(r"[-\d., ]+", t) for t in texts
    )
    column.in_formulas = bool(texts) and all(map(_FORMULA_TEXT.fullmatch, texts))
    if not words and any(_IDENTIFIER.fullmatch(t) or re.match(r"0\d+\.", t) for t in texts):
        column.kind = "id"
        return
    _keep_words(column)
    if column.doubts:
        return
    figures = len(stored) + len(texts) - len(words)
    # Where many values start with a letter, as tickets do, the numbers are names too.
    names = sum(word[0].isalpha() for word in words) > max(_FEW_WORDS, figures / 10)
    if words and figures >= len(words) and not (names or any(map(_IDENTIFIER.fullmatch, texts))):
        column.doubts.append(
            f"left as text, because among its numbers or dates stands {listed(words, 3)}"
        )
    elif totals := _totals(texts):
        column.doubts.append(
            f"rows marked {listed(totals)} were kept. If they sum up others, filter them out "
            "before you add"
        )
    elif texts[1:] and (units := _units(words)):
        column.doubts.append(f"left as text, because its numbers end in {listed(units)}")


def _totals(texts: list[str]) -> list[str]:
    """Among a few labels, "Total assets" is worth a note. Among many names, only "Total" is."""
    labels = 1 < len(texts) <= _FEW_LABELS
    return [t for t in texts if is_total(t) or (labels and mentions_total(t) and t[:3] != "All")]


def _units(words: list[str]) -> list[str]:
    """What follows each number: one unit, or after a space a few, such as CR and DR or flags."""
    found = []
    for word in words:
        if not (parts := re.fullmatch(r"([-+]?\d[\d.,]*|:)(\s?)([^\d\s.,]{1,6})", word)):
            return []
        found.append(parts)
    units = sorted({parts[3] for parts in found})
    return units if len(units) <= (_FEW_UNITS if all(parts[2] for parts in found) else 1) else []


def meant_words(column: Column) -> set[str]:
    """What pandas takes for missing, but in this column of text is more likely a value."""
    codes = [text for text in column.texts if _CODE.fullmatch(text)]
    among_codes = len(codes) > len(column.texts) * 0.8 and (
        any(len(code) == 2 for code in codes) or _PLACE_NAME.search(column.name)
    )
    return {"None", "NA"} if among_codes else {"None"} if column.texts else set()


def _keep_words(column: Column) -> None:
    """Among words, "-" or "unknown" may mean something."""
    meant = meant_words(column)
    column.not_missing = [c for c in column.missing if c.strip() not in DEFAULT_MISSING - meant]
    column.missing = [cell for cell in column.missing if cell not in column.not_missing]
    for word in sorted(meant & {cell.strip() for cell in column.not_missing}):
        example = " (as Namibia's code is)" if word == "NA" else ""
        column.doubts.append(f"{quoted(word)} was kept as a value{example}. {_IF_MISSING}")


def _doubt_plain_numbers(column: Column, cells: list[str]) -> None:
    negative = {cell for cell in cells if cell.startswith("-")}
    if sentinels := negative & _SENTINELS if len(negative) == 1 else {"-999", "-9999"} & negative:
        column.doubts.append(f"{min(sentinels)} was kept as a number. {_IF_MISSING}")
    if dates.is_named_as_date(column.name) and all(
        re.fullmatch(r"[2-5]\d{4}(\.\d+)?", cell) for cell in cells
    ):
        column.doubts.append(
            "kept as numbers. If they are a spreadsheet's dates, use "
            'pd.to_datetime(..., unit="D", origin="1899-12-30")'
        )


def _settle_number(
    column: Column, style: NumberStyle, proven: set[str], separator: str, by_options: bool
) -> None:
    if not style.ambiguous:
        column.decimal = max(style.decimals)  # The point, where it makes no difference.
        unusual = "." if separator == ";" else ","
        if len(proven) == 2 and style.marks == {unusual} == {column.decimal} and not style.units:
            column.doubts.append(
                f"read {unusual!r} as marking decimals, unlike in other columns. "
                f"If 1{unusual}2 is a list or a code, read it as text"
            )
        return
    mark = "." if "." in style.marks else ","
    if len(proven) == 1:
        (column.decimal,) = proven
    elif separator == ";":
        # 987 beside 1.234 is a count; 0.987 would have kept its decimals.
        has_whole = any(mark not in text for text in column.texts)
        column.decimal = "," if mark == "," or has_whole else "."
    if column.decimal == mark == "." and proven == {"."}:
        return
    role, other = ("decimals", "1234") if column.decimal == mark else ("thousands", "1.234")
    meaning = "has decimals" if other == f"1{mark}234" else f"means {other}"
    option = "decimal='.', thousands=','" if column.decimal == "," else "decimal=',', thousands='.'"
    fix = f"use {option}" if by_options and not style.decorated else "change how it is converted"
    column.doubts.append(
        f"ambiguous numbers; read {mark!r} as marking {role}. If 1{mark}234 {meaning}, {fix}"
    )


def _settle_date(column: Column, proven: list[str], *, european: bool) -> None:
    column.format = dates.likeliest(column.formats, column.texts, proven, european=european)
    if others := [form for form in column.formats if form[:2] != column.format[:2]]:
        options = " or ".join(f"format={form!r} for {dates.order(form)}" for form in others)
        column.doubts.append(f"ambiguous dates; read {dates.order(column.format)}. Use {options}")
    last = column.last_year = dates.last_year(column.name, column.texts, column.format)
    if last or ("%y" in column.format and dates.far_ahead(column.texts, column.format)):
        column.doubts.append(
            f"years of two digits were read as {(last or 2068) - 99} to {last or 2068}"
        )
