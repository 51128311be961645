"""Opening files that are too big for memory as a DuckDB relation, which reads on demand."""

from dataclasses import replace

from ...base.errors import UsageError
from ...code.writing import sql_name
from . import dates
from .cell import Part, path_code, path_imports
from .code import Code, call, literal, sql_text
from .columns import Column, doubts, read_columns
from .delimited import TextFile, open_text
from .dialect import SPACES, QuotingError
from .layout import Layout
from .numbers import replacements
from .rows import HEAD_ROWS, Row, take_head
from .sources import Source
from .trimming import Sign, Trimming
from .wording import listed, size

_CHECKED_BYTES = 50_000_000
_ENCODINGS = {"utf-8": "", "utf-8-sig": "", "utf-16": "utf-16", "latin-1": "latin-1"}


def lazy_part(sources: list[Source], name: str) -> Part:
    first, total = sources[0], size(sum(source.size for source in sources))
    is_read = first.kind in ("text", "json", "parquet", "feather", "folder")
    if not is_read or first.copy or first.compression not in ("", "gzip", "zstd"):
        mend = ("Download it" if first.copy else "Unpack it") if is_read else "Save it as CSV"
        raise UsageError(
            f"{first.name} unpacks to {total}, which is too big for the free memory. "
            f"{mend}, and it will be opened lazily."
        )
    part = Part([], ["import duckdb"], lazy=True)
    part.notes.append(
        f"At {total} this is too big for the free memory, so {name} is a lazy DuckDB relation. "
        f'Aggregate first, as in duckdb.sql("SELECT count(*) FROM {name}").df().'
    )
    paths = [source.name for source in sources] if sources[1:] else path_code(first.name)
    if first.kind == "text":
        opening = _text_query(sources, part)
    elif first.kind == "feather":
        part.imports += ["import pyarrow.dataset", *path_imports(first.name)]
        dataset = call("pyarrow.dataset.dataset", paths, format="feather")
        opening = Code(f"duckdb.from_arrow({dataset})")
    elif first.kind == "folder":
        opening = call("duckdb.read_parquet", f"{first.path}/**/*.parquet", union_by_name=True)
    else:
        part.imports += path_imports(first.name)
        opening = call(f"duckdb.read_{first.kind}", paths)
    part.lines.append(f"{name} = {opening}")
    return part


def _text_query(sources: list[Source], part: Part) -> Code:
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
    layout = Layout([*head, *file.last_rows(head)], first.name, sheet=False)
    columns = read_columns(layout.values(), file.dialect.separator)
    width = max(len(row.cells) for row in layout.header.rows + layout.body)
    names = dict(zip(layout.positions, layout.names, strict=True))
    fields = [names.get(position, f"unused {position}") for position in range(width)]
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
        *[f"encoding = {sql_text(encoding)}"] * bool(encoding),
        *[f"compression = {sql_text(first.compression)}"] * bool(first.compression),
    ]
    selected = ",\n".join(f"    {_selected(column)}" for column in columns)
    reading = ",\n".join(f"    {option}" for option in options)
    query = f"SELECT\n{selected}\nFROM read_csv(\n{reading}\n)"
    unwanted = [r for r in layout.header.rows + layout.rows_left_out if r.index >= skipped]
    tests = list(map(_is_not, Trimming(layout, lambda name, cell: not cell).signs(unwanted)))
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
    raw = "r" * ("\\" in query)
    return Code(f'duckdb.sql({raw}"""\n{query}\n""")' if plain else f"duckdb.sql({literal(query)})")


def _start_of(file: TextFile) -> tuple[list[Row], Layout]:
    try:
        with file.rows() as rows:
            head, _ = take_head(rows, HEAD_ROWS)
    except QuotingError as error:
        raise UsageError(
            f"{file.source.name} has a stray quote in line {error.line}. Mend that line."
        ) from None
    return head, Layout(head, file.source.name, sheet=False)


def _is_not(sign: Sign) -> str:
    has_text = f"regexp_matches({sql_name(sign.name)}, {sql_text(sign.regex)})"
    tests = [has_text] * bool(sign.name) + [f"{sql_name(sign.gap)} IS NULL"] * bool(sign.gap)
    return f"({' AND '.join(tests)}) IS NOT TRUE"


def _selected(column: Column) -> str:
    name = value = sql_name(column.name)
    value = f"trim({value})" if column.padded else value
    for word in sorted({word.strip() for word in column.missing} - {""}):
        value = f"nullif({value}, {sql_text(word)})"
    if column.style:
        for regex, new in replacements(column.style, column.decimal):
            value = f"regexp_replace({value}, {sql_text(regex)}, {sql_text(new)}, 'g')"
        # Whole numbers too: as BIGINT, a later 1.5 would be rounded without a word.
        value = f"{value}::DOUBLE"
    elif column.format == dates.ISO:
        value = f"{value}::TIMESTAMP{'TZ' * (dates.zones(column.texts) != {''})}"
    elif column.format:
        value = f"strptime({value}, {sql_text(column.format)})"
        if column.last_year:
            value = f"{value} - to_years(100 * (year({value}) > {column.last_year})::INT)"
    return name if value == name else f"{value} AS {name}"
