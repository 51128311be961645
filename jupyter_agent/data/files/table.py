"""What inspecting one file finds."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .code import FRAME, PATH, literal
from .layout import Layout
from .sources import Source

_SUFFIXES = {"gzip": ".gz", "bz2": ".bz2", "xz": ".xz", "zstd": ".zst", "zip": ".zip"}


@dataclass
class Table:
    """Its code has the placeholders `PATH` and `FRAME`."""

    source: Source
    #: The function that makes the frame, and how to call it. Without one, `before` makes it.
    reader: str
    options: dict[str, Any] = field(default_factory=dict)
    argument: str = PATH
    imports: list[str] = field(default_factory=list)
    #: Lines to run before the reading, right after it, and once the extra rows are gone.
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    last: list[str] = field(default_factory=list)
    layout: Layout | None = None
    #: Which options the reader has for values: read_csv's, read_excel's, or none.
    cleaning: Literal["csv", "excel", "none"] = "none"
    #: Distinct cells of each column: all of them, or enough to show every kind.
    values: dict[str, list[str]] = field(default_factory=dict)
    #: How many digits a sheet shows, in the columns that it fills with zeros.
    digits: dict[str, int] = field(default_factory=dict)
    separator: str = ""
    row_count: int | None = None
    #: Phrases for what the options say anyway, and sentences for what they don't.
    facts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_all_text(self) -> bool:
        """pandas would judge the types by the rows that are no data too, so it is given none."""
        layout = self.layout
        return bool(layout and (layout.extras or layout.top or layout.is_beside_another))

    def unpack(self) -> None:
        """pandas tells compression by a file's name, and takes only archives of one file."""
        source = self.source
        if source.crowded_archive or (source.member and source.kind != "text"):
            self.imports.append("from zipfile import ZipFile")
            self.argument = f"ZipFile({PATH}).open({literal(source.member)})"
        elif source.kind == "text":
            name = source.name.lower()
            implied = next((kind for kind, end in _SUFFIXES.items() if name.endswith(end)), "")
            if implied != source.compression:
                self.options["compression"] = source.compression or None


def column(name: str) -> str:
    return f"{FRAME}[{literal(name)}]"
