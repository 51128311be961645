"""Opening files that are too big for memory as a DuckDB relation, which reads on demand."""

from dataclasses import replace

from ...base.errors import UsageError
from ...code.writing import call, literal, sql_name, sql_text
from . import dates
from .columns import Column, doubts, read_columns
from .delimited import TextFile, open_text
from .dialect import SPACES, QuotingError
from .layout import Layout
from .numbers import replacements
from .rows import HEAD_ROWS, Row
from .sources import Source
from .table import Part, path_code
from .trimming import Marker, Trimming
from .wording import listed, size

_CHECKED_BYTES = 50_000_000
_ENCODINGS = {"utf-8": "", "utf-8-sig": "", "utf-16": "utf-16", "latin-1": "latin-1"}


def lazy_part(sources: list[Source], name: str) -> Part:
    first = sources[0]
    total = size(sum(source.size for source in sources))
    is_read = first.kind in ("text", "json", "parquet", "feather", "folder")
    if not is_read or first.copy or first.compression not in ("", "gzip", "zstd"):
        advice = ("Download it" if first.copy else "Unpack it") if is_read else "Save it as CSV"
        raise UsageError(
            f"{first.name} unpacks to {total}, which is too big for the free memory. "
            f"{advice}, and it will be opened lazily."
        )
    part = Part(lazy=True)
    part.notes.append(
        f"At {total} this is too big for the free memory, so {name} is a lazy DuckDB relation. "
        f'Aggregate first, as in duckdb.sql("SELECT count(*) FROM {name}").df().'
    )
    names = [source.name for source in sources]
    paths = literal(names, packed=True) if sources[1:] else path_code(first.name)
    if first.kind == "text":
        opening = _text_query(sources, part)
    elif first.kind == "feather":
        dataset = call("pyarrow.dataset.dataset", paths, format=literal("feather"))
        opening = f"duckdb.from_arrow({dataset})"
    elif first.kind == "folder":
        files = literal(f"{first.path}/**/*.parquet")
        opening = call("duckdb.read_parquet", files, union_by_name="True")
    else:
        opening = call(f"duckdb.read_{first.kind}", paths)
    part.lines.append(f"{name} = {opening}")
    return part


def _text_query(sources: list[Source], part: Part) -> str:
    """Every field is read as text and then cast, so that what doesn't fit raises an error."""
    first = sources[0]
    file = open_text(first, _CHECKED_BYTES)
    encoding = _ENCODINGS.get(file.encoding.name.replace("cp1252", "latin-1"))
    if encoding is None or file.dialect.separator == SPACES or file.gutters:
        raise UsageError(
            f"{first.name} is too big for the free memory, and DuckDB can't read its encoding or "
            "its separator. Convert it to CSV in UTF-8."
        )
    head, start = _start_of(file)
    for other in sources[1:]:
        layout = _start_of(replace(file, source=other))[1]
        if (layout.names, layout.first_index) != (start.names, start.first_index):
            raise UsageError(f"{other.name} has columns unlike {first.name}. Narrow the pattern.")
    layout = Layout([*head, *file.last_rows(head)], first.name)
    columns = read_columns(layout.values(), file.dialect.separator)
    width = max(len(row.cells) for row in layout.header.rows + layout.body)
    fields = [layout.columns.get(position, f"unused {position}") for position in range(width)]
    paths = ", ".join(sql_text(str(source.path)) for source in sources)
    # Versions of DuckDB differ on whether empty lines count, so skipping ends at the first one.
    skipped = next((row.index for row in head if not row.cells), layout.first_index)
    skipped = min(skipped, layout.first_index)
    options = [
        f"[{paths}]" if sources[1:] else paths,
        f"delim = {sql_text(file.dialect.separator)}, quote = {sql_text(file.dialect.quote)}",
        f"skip = {skipped}, header = false, auto_detect = false, null_padding = true",
        "columns = {\n"
        + ",\n".join(f"        {sql_text(n)}: 'VARCHAR'" for n in fields)
        + "\n    }",
    ]
    if encoding:
        options.append(f"encoding = {sql_text(encoding)}")
    if first.compression:
        options.append(f"compression = {sql_text(first.compression)}")
    selected = ",\n".join(f"    {_selected(column)}" for column in columns)
    reading = ",\n".join(f"    {option}" for option in options)
    query = f"SELECT\n{selected}\nFROM read_csv(\n{reading}\n)"
    unwanted = [r for r in layout.header.rows + layout.rows_left_out if r.index >= skipped]
    tests = list(map(_is_not, Trimming(layout, lambda name, cell: not cell).markers(unwanted)))
    if any(row.cells and not row.filled for row in unwanted):
        tests.append("trim(concat(*COLUMNS(*))) != ''")
    if tests:
        query += "\nWHERE " + "\n  AND ".join(tests)
    if extras := [row.first for row in unwanted if row.index >= layout.first_index and row.filled]:
        part.notes.append(f"Left out the rows that begin {listed(extras)}.")
    if layout.first_index > 1:
        part.notes.append(f"The data starts at line {head[layout.first_index].line}.")
    ends = "first" if first.compression else "first and last"
    part.notes.append(
        f"Only the {ends} rows were inspected. A later value that doesn't fit its type raises an "
        "error; a later total or leading zero goes unnoticed."
    )
    part.notes += [*file.encoding.notes, *doubts(columns)]
    part.facts += file.dialect.facts
    plain = query.replace("\n", "").isprintable() and '"""' not in query and query[-1] != '"'
    raw = "r" if "\\" in query else ""
    return f'duckdb.sql({raw}"""\n{query}\n""")' if plain else f"duckdb.sql({literal(query)})"


def _start_of(file: TextFile) -> tuple[list[Row], Layout]:
    try:
        head = file.first_rows(HEAD_ROWS)
    except QuotingError as error:
        raise UsageError(
            f"{file.source.name} has a stray quote in line {error.line}. Fix that line."
        ) from None
    return head, Layout(head, file.source.name)


def _is_not(marker: Marker) -> str:
    has_text = f"regexp_matches({sql_name(marker.name)}, {sql_text(marker.regex)})"
    has_gap = f"{sql_name(marker.gap)} IS NULL"
    tests = filter(None, [marker.name and has_text, marker.gap and has_gap])
    return f"({' AND '.join(tests)}) IS NOT TRUE"


def _selected(column: Column) -> str:
    name = value = sql_name(column.name)
    value = f"trim({value})" if column.padded else value
    for word in sorted({word.strip() for word in column.missing} - {""}):
        value = f"nullif({value}, {sql_text(word)})"
    if column.style:
        for regex, new in replacements(column.style, column.decimal):
            value = f"regexp_replace({value}, {sql_text(regex)}, {sql_text(new)}, 'g')"
        # Whole numbers too: as BIGINT, a later 1.5 would be rounded silently.
        value = f"{value}::DOUBLE"
    elif column.format == dates.ISO:
        value = f"{value}::TIMESTAMP{'' if dates.zones(column.texts) == {''} else 'TZ'}"
    elif column.format:
        value = f"strptime({value}, {sql_text(column.format)})"
        if column.last_year:
            value = f"{value} - to_years(100 * (year({value}) > {column.last_year})::INT)"
    return name if value == name else f"{value} AS {name}"
