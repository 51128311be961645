"""The options, and the lines after the reading, that give each column its right values."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ...code.writing import indented
from . import dates
from .code import FRAME, Code, call, literal, pattern
from .columns import Column
from .numbers import replacements
from .rows import DEFAULT_MISSING
from .table import Table
from .wording import listed

# With more columns than this that need the same, the cell has a loop.
_LINES_ALIKE = 2
_PLACEHOLDER = "\0values"
_BIG_BYTES = 50_000_000


class Cleaning:
    def __init__(self, columns: list[Column], tables: list[Table]) -> None:
        self._columns, self._mode = columns, tables[0].cleaning
        self._in_files = {name for table in tables for name in table.values}
        self._digits = {name: count for table in tables for name, count in table.digits.items()}
        for column in columns:
            if column.name in self._digits:
                column.kind, column.style, column.format = "id", None, ""
        self._marks = self._common_marks()
        self._is_all_text = any(table.is_all_text for table in tables)
        if self._is_all_text:
            for column in columns:  # Next month, any column may have the marks that one has now.
                if (style := column.style) and not style.decorated and self._marks:
                    column.style = replace(style, marks=style.marks | {*self._marks.values()})
                    column.decimal = self._marks.get("decimal", ".")
            self._marks = {}

    def options(self, table: Table) -> dict[str, Any]:
        if not (layout := table.layout):
            return {}
        keys = dict(zip(layout.names, layout.spelled or layout.names, strict=True))
        columns = {keys[column.name]: column for column in self._columns if column.name in keys}
        # A sheet's column may mix text with real numbers and dates, which must stay as they are.
        as_it_is = Code("str" if self._mode == "csv" else "object")
        types = {key: as_it_is for key, one in columns.items() if self._is_read_as_text(one)}
        options: dict[str, Any] = dict(self._marks)
        if types or self._is_all_text:
            options["dtype"] = as_it_is if self._is_all_text else types
        days = [key for key, one in columns.items() if one.format == dates.ISO and not one.padded]
        is_big = self._mode == "csv" and table.source.size > _BIG_BYTES and not self._is_all_text
        if is_big and days and not any(dates.zones(columns[key].texts) - {""} for key in days):
            options |= {"parse_dates": days, "date_format": dates.ISO}  # The same, but sooner.
        return options | _missing_options(columns)

    @staticmethod
    def is_missing(options: dict[str, Any], name: str, cell: str) -> bool:
        """To pandas, given these options."""
        listed = options.get("na_values", ())
        if isinstance(listed, dict):
            listed = [word for key in listed if key.strip() == name for word in listed[key]]
        return cell in listed or (cell in DEFAULT_MISSING and options.get("keep_default_na", True))

    def lines(self) -> list[str]:
        alike = defaultdict(list)
        for column in self._columns:
            if (conversion := self._conversion(column)) != _PLACEHOLDER:
                alike[conversion].append(column.name)
        lines = []
        for conversion, names in alike.items():
            if len(names) > _LINES_ALIKE:
                lines += [
                    f"for _name in {literal(names)}:",
                    indented(_assignment(conversion, "_name")),
                ]
            else:
                lines += [_assignment(conversion, literal(name)) for name in names]
        has_objects = self._is_all_text and self._mode == "excel"
        return lines + [f"{FRAME} = {FRAME}.infer_objects()"] * has_objects

    def facts(self) -> Iterator[str]:
        def having(test: Callable[[Column], object]) -> str:
            return listed(column.name for column in self._columns if test(column))

        styles = [(column.style, column.decimal) for column in self._columns if column.style]
        if any(decimal == "," and "," in style.marks for style, decimal in styles):
            yield "decimal commas"
        if any(style.thousands(decimal) for style, decimal in styles):
            yield "thousands marks"
        for unit in sorted({unit for style, _ in styles for unit in style.units}):
            names = listed(c.name for c in self._columns if c.style and unit in c.style.units)
            yield f"{unit} taken off {names}" + " (5% is 5)" * (unit == "%")
        for form in dict.fromkeys(c.format for c in self._columns if c.format):
            names = listed(column.name for column in self._columns if column.format == form)
            yield f"{names} as dates, {dates.order(form)}"
        phrases = {
            "{} in UTC": having(lambda c: c.format and len(dates.zones(c.texts)) > 1),
            "{} as text, to keep every digit": having(lambda c: c.kind == "id" or c.in_formulas),
            "numbers stored as text in {}": having(lambda c: c.style and self._mode != "csv"),
            "spaces trimmed in {}": having(lambda c: c.padded and c.kind == "text"),
            "no values in {}": having(lambda c: c.kind == "empty" and c.missing),
            "{} as missing": listed(
                sorted({m.strip() for c in self._columns for m in c.missing} - {""})
            )
            * (self._mode != "none"),
        }
        yield from (phrase.format(names) for phrase, names in phrases.items() if names)

    def _common_marks(self) -> dict[str, str]:
        """read_csv takes one decimal and one thousands mark, so they must suit every column."""
        styled = [(c.style, c.decimal) for c in self._columns if c.style and not c.style.decorated]
        decimals = {decimal for style, decimal in styled if style.marks & {".", ","}}
        thousands = {mark for style, decimal in styled for mark in style.thousands(decimal)}
        if self._mode != "csv" or len(decimals) > 1:
            return {}
        marks = {"decimal": ","} if decimals == {","} else {}
        if len(thousands) == 1 and thousands <= set(".,'"):
            marks["thousands"] = thousands.pop()
        return marks

    def _needs_converting(self, column: Column) -> bool:
        style = column.style
        if style is None:
            return False
        known = {self._marks.get("decimal", "."), self._marks.get("thousands")}
        same_decimal = column.decimal == self._marks.get("decimal", ".")
        fits = style.marks <= known and (same_decimal or not style.marks & {".", ","})
        is_text = self._is_all_text or self._mode == "none" or column.name not in self._in_files
        return style.decorated or not fits or is_text or column.oddly_padded

    def _is_read_as_text(self, column: Column) -> bool:
        if column.kind == "date":
            return column.format in dates.NUMERIC or ("." in column.format and bool(self._marks))
        if column.kind == "text":
            return column.numeric_text or (column.padded and _is_truth(column))
        return column.kind == "id" or self._needs_converting(column)

    def _conversion(self, column: Column) -> str:
        """The expression for the column's new values, with a placeholder for the old ones."""
        code = _PLACEHOLDER
        if self._mode == "none" and column.kind in ("number", "date", "stored") and column.missing:
            code += f".mask({code}.isin({literal(column.missing)}))"
        if column.kind == "id" and self._mode == "excel":
            code += '.map(str, na_action="ignore")'
            code += (
                f".str.zfill({self._digits[column.name]})" if column.name in self._digits else ""
            )
        # Unlike .str, replace leaves alone what isn't text, and a sheet's column may have both.
        replace = ".str.replace" if self._mode == "csv" else ".replace"
        steps = []
        if column.padded and (column.kind != "number" or self._needs_converting(column)):
            if self._mode == "csv" or (column.kind == "text" and not column.has_stored):
                code += ".str.strip()"
            else:
                steps.append((r"^\s+|\s+$", ""))
        if column.in_formulas:
            steps.append((r'^="|"$', ""))
        if column.style and self._needs_converting(column):
            steps += replacements(column.style, column.decimal)
        for regex, new in steps:
            code += f"{replace}({pattern(regex)}, {pattern(new)}, regex=True)"
        if column.format:
            mixed_zones = {"utc": True} if len(dates.zones(column.texts)) > 1 else {}
            code = call("pd.to_datetime", Code(code), format=column.format, **mixed_zones)
            if column.last_year:
                late = Code(f"lambda days: days.dt.year > {column.last_year}")
                code += call(".mask", late, Code("lambda days: days - pd.DateOffset(years=100)"))
            return code
        if self._is_all_text and self._mode == "csv" and column.texts and _is_truth(column):
            return code + '.str.lower().map({"true": True, "false": False})'
        if self._needs_converting(column) or (column.kind == "stored" and code != _PLACEHOLDER):
            return _as_stored_type(column, code)
        return code


def _as_stored_type(column: Column, code: str) -> str:
    return (
        f"{code}.infer_objects()" if column.kind == "stored" else call("pd.to_numeric", Code(code))
    )


def _is_truth(column: Column) -> bool:
    return all(text.lower() in ("true", "false") for text in column.texts)


def _assignment(conversion: str, key: str) -> str:
    target = f"{FRAME}[{key}]"
    return f"{target} = {conversion.replace(_PLACEHOLDER, target)}"


def _missing_options(columns: dict[str, Column]) -> dict[str, Any]:
    kept = {word for column in columns.values() for word in column.not_missing}
    own_list = bool(kept & DEFAULT_MISSING)
    known = frozenset() if own_list else DEFAULT_MISSING
    always = {""} - known
    spellings = {key: sorted({*column.missing, *always} - known) for key, column in columns.items()}
    common = sorted({word for words in spellings.values() for word in words})
    options: dict[str, Any] = {"keep_default_na": False} if own_list else {}
    if kept & {*common}:
        options["na_values"] = {key: words for key, words in spellings.items() if words}
    elif common:
        options["na_values"] = common
    return options
