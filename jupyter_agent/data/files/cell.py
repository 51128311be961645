"""The pandas code that reads one file, or several similar files into one frame.

The reader's options do as much of the cleaning as they can. Lines after the reading do the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ...base.errors import UsageError
from ...base.text import counted
from ...code.writing import Code, call, indented, literal, literals, regex_code
from . import dates
from .columns import Column, doubts, read_columns
from .header import unique
from .numbers import replacements
from .remote import download_lines, pandas_reaches, storage_options
from .rows import DEFAULT_MISSING
from .sources import is_address
from .table import FRAME, PATH, Part, Table, path_code
from .trimming import Trimming
from .typed_formats import partition_lines, partition_values
from .wording import listed

_NOTED_FILES = 3
# With more columns than this that need the same, the cell has a loop.
_LINES_ALIKE = 2
_PLACEHOLDER = "\0values"
_BIG_BYTES = 50_000_000


def frame_part(tables: list[Table], frame: str, pattern: str | None) -> Part:
    first = tables[0]
    part = Part(notes=_notes_on_files(tables))
    values = _pooled_values(tables)
    keys = partition_values(tables) if pattern else {}
    by_options = first.cleaning == "csv" and not any(table.is_all_text for table in tables)
    columns = read_columns(values | keys, first.separator, by_options=by_options)
    cleaning = Cleaning(columns, tables)
    if pattern:
        label = unique([*values, *keys, "file"])[-1]
        lines = [*_concatenation(tables, cleaning, pattern, label), *partition_lines(keys, label)]
        part.facts.append(counted(len(tables), "file"))
        part.notes.append(f"The column {label!r} says which file each row is from.")
    else:
        lines = _one_file(first, cleaning)
    part.lines = [line.replace(FRAME, frame) for line in [*lines, *cleaning.lines()]]
    part.facts += [*dict.fromkeys(f for table in tables for f in table.facts), *cleaning.facts()]
    part.notes += doubts(columns)
    if counts := [table.row_count for table in tables if table.row_count is not None]:
        part.row_count = sum(counts)
    return part


def _one_file(table: Table, cleaning: "Cleaning") -> list[str]:
    source = table.source
    is_plain = table.argument == PATH and table.reader.startswith("pd.") and not table.after
    if is_plain and pandas_reaches(source):
        # pandas itself knows ~ and addresses.
        table = replace(table, options=table.options | storage_options(source))
        return _reading(table, cleaning, literal(source.name))
    if is_address(source.name):
        return [*download_lines(source), *_reading(table, cleaning, "_file")]
    return _reading(table, cleaning, path_code(source.name))


def _reading(table: Table, cleaning: "Cleaning", path: str) -> list[str]:
    options = table.options | cleaning.options(table)
    lines = list(table.before)
    if table.reader:
        reading = call(table.reader, table.argument.replace(PATH, path), **literals(options))
        lines.append(f"{FRAME} = {reading}")
    lines += table.after
    if table.layout:
        lines += Trimming(table.layout, partial(cleaning.is_missing, options)).lines()
    return [line.replace(PATH, path) for line in [*lines, *table.last]]


def _pooled_values(tables: list[Table]) -> dict[str, list[str]]:
    """One file's 31/01 settles the dates of all."""
    pooled: dict[str, list[str]] = {}
    for table in tables:
        for name, cells in table.values.items():
            pooled.setdefault(name, []).extend(cells)
    return pooled


def _notes_on_files(tables: list[Table]) -> list[str]:
    first, *others = tables
    if not others:
        return list(first.notes)
    for table in others:
        shared = table.values.keys() & first.values.keys()
        if len(shared) * 2 <= max(len(table.values), len(first.values)):
            raise UsageError(
                f"{table.source.name} has columns unlike {first.source.name}. "
                "Narrow the pattern, or load them one by one."
            )
    notes = [note for note in first.notes if all(note in table.notes for table in others)]
    own = [(t.source.name, [note for note in t.notes if note not in notes]) for t in tables]
    own = [(name, remarks) for name, remarks in own if remarks]
    notes += [f"{name}: {' '.join(remarks)}" for name, remarks in own[:_NOTED_FILES]]
    if rest := [name for name, _ in own[_NOTED_FILES:]]:
        notes.append(f"There are such notes on {listed(rest)} too. Load one alone to see them.")
    if partial := [n for n in _pooled_values(tables) if any(n not in t.values for t in tables)]:
        notes.append(f"Only some of the files have {listed(partial)}.")
    return notes


def _concatenation(
    tables: list[Table], cleaning: "Cleaning", pattern: str, label: str
) -> list[str]:
    """A loop for each layout. If all files share one, a new file is assumed to share it too."""
    layouts = defaultdict(list)
    for table in tables:
        layouts["\n".join(_reading(table, cleaning, "_path"))].append(table.source.name)
    paths = call("glob", path_code(pattern), recursive="True" if "**" in pattern else None)
    if tables[0].source.kind == "excel":  # Excel keeps a lock file beside each open workbook.
        paths = f'[path for path in {paths} if "~$" not in path]'
    lines = ["_frames = {}"]
    if len(layouts) > 1:
        lines += [f'assert len({paths}) <= {len(tables)}, "There is a new file. Load them again."']
    labelling = "file=_path" if label == "file" else f"**{{{literal(label)}: _path}}"
    for reading, names in layouts.items():
        lines.append(f"for _path in {literal(names, packed=True) if len(layouts) > 1 else paths}:")
        lines.append(indented(f"{reading}\n_frames[_path] = {FRAME}.assign({labelling})"))
    frames = "[_frames.pop(path) for path in sorted(_frames)]"
    return [*lines, f"{FRAME} = pd.concat({frames}, ignore_index=True)"]


class Cleaning:
    """The options, and the lines after the reading, that give each column its right values."""

    def __init__(self, columns: list[Column], tables: list[Table]) -> None:
        self._columns = columns
        self._mode = tables[0].cleaning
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
        keys = dict(zip(layout.names, layout.names_as_read or layout.names, strict=True))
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
        """Whether pandas, with these options, reads the cell as missing."""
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
                    f"for _name in {literal(names, packed=True)}:",
                    indented(_assignment(conversion, "_name")),
                ]
            else:
                lines += [_assignment(conversion, literal(name)) for name in names]
        if self._is_all_text and self._mode == "excel":
            lines.append(f"{FRAME} = {FRAME}.infer_objects()")
        return lines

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
            yield f"{unit} taken off {names}" + (" (5% is 5)" if unit == "%" else "")
        for form in dict.fromkeys(c.format for c in self._columns if c.format):
            names = listed(column.name for column in self._columns if column.format == form)
            yield f"{names} as dates, {dates.order(form)}"
        phrases = {
            "{} in UTC": having(lambda c: c.format and len(dates.zones(c.texts)) > 1),
            "{} as text, to keep every digit": having(lambda c: c.kind == "id" or c.in_formulas),
            "numbers stored as text in {}": having(lambda c: c.style and self._mode != "csv"),
            "spaces trimmed in {}": having(lambda c: c.padded and c.kind == "text"),
            "no values in {}": having(lambda c: c.kind == "empty" and c.missing),
        }
        yield from (phrase.format(names) for phrase, names in phrases.items() if names)
        missing = {word.strip() for column in self._columns for word in column.missing} - {""}
        if missing and self._mode != "none":
            yield f"{listed(sorted(missing))} as missing"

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
            return column.numeric_text or (column.padded and _is_boolean(column))
        return column.kind == "id" or self._needs_converting(column)

    def _conversion(self, column: Column) -> str:
        """The expression for the column's new values, with a placeholder for the old ones."""
        code = _PLACEHOLDER
        if self._mode == "none" and column.kind in ("number", "date", "stored") and column.missing:
            code += f".mask({code}.isin({literal(column.missing, packed=True)}))"
        if column.kind == "id" and self._mode == "excel":
            code += '.map(str, na_action="ignore")'
            if column.name in self._digits:
                code += f".str.zfill({self._digits[column.name]})"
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
            code += f"{replace}({regex_code(regex)}, {regex_code(new)}, regex=True)"
        if column.format:
            utc = "True" if len(dates.zones(column.texts)) > 1 else None
            code = call("pd.to_datetime", code, format=literal(column.format), utc=utc)
            if column.last_year:
                late = f"lambda days: days.dt.year > {column.last_year}"
                code += call(".mask", late, "lambda days: days - pd.DateOffset(years=100)")
            return code
        if self._is_all_text and self._mode == "csv" and column.texts and _is_boolean(column):
            return code + '.str.lower().map({"true": True, "false": False})'
        if column.kind == "stored" and code != _PLACEHOLDER:
            return f"{code}.infer_objects()"
        return call("pd.to_numeric", code) if self._needs_converting(column) else code


def _is_boolean(column: Column) -> bool:
    return all(text.lower() in ("true", "false") for text in column.texts)


def _assignment(conversion: str, key: str) -> str:
    target = f"{FRAME}[{key}]"
    return f"{target} = {conversion.replace(_PLACEHOLDER, target)}"


def _missing_options(columns: dict[str, Column]) -> dict[str, Any]:
    kept = {word for column in columns.values() for word in column.not_missing}
    own_list = bool(kept & DEFAULT_MISSING)
    known = frozenset() if own_list else DEFAULT_MISSING
    always = {""} - known
    by_column = {key: sorted({*column.missing, *always} - known) for key, column in columns.items()}
    common = sorted({word for words in by_column.values() for word in words})
    options: dict[str, Any] = {"keep_default_na": False} if own_list else {}
    if kept & {*common}:
        options["na_values"] = {key: words for key, words in by_column.items() if words}
    elif common:
        options["na_values"] = common
    return options
