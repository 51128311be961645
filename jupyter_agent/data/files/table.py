"""What inspecting a file finds, and the pieces of code that all loading cells share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from ...code.writing import INDENT, LINE_CHARACTERS, literal
from .layout import Layout
from .sources import Source

#: Placeholders for the file and the variable. `literal` never writes a NUL.
PATH, FRAME = "\0path", "\0df"
_SUFFIXES = {"gzip": ".gz", "bz2": ".bz2", "xz": ".xz", "zstd": ".zst", "zip": ".zip"}


@dataclass
class Table:
    """One table of one file. Its code has the placeholders `PATH` and `FRAME`."""

    source: Source
    #: The function that makes the frame, and how to call it. Without one, `before` makes it.
    reader: str
    options: dict[str, Any] = field(default_factory=dict)
    argument: str = PATH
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
        """Whether to read all as text, because pandas would judge types by the extra rows too."""
        layout = self.layout
        return bool(layout and (layout.extras or layout.top or layout.is_beside_another))

    def use_layout(self, layout: Layout) -> None:
        self.layout = layout
        self.options |= layout.options
        self.values = layout.values()
        self.row_count = layout.row_count
        self.notes[:0] = layout.notes()

    def unpack(self) -> None:
        """pandas detects compression by a file's name, and takes only archives of one file."""
        source = self.source
        if source.crowded_archive or (source.member and source.kind != "text"):
            self.argument = f"ZipFile({PATH}).open({literal(source.member)})"
        elif source.kind == "text":
            name = source.name.lower()
            implied = next((kind for kind, end in _SUFFIXES.items() if name.endswith(end)), "")
            if implied != source.compression:
                self.options["compression"] = source.compression or None


@dataclass
class Part:
    """The lines of a cell that make one variable, with the facts and notes on them."""

    lines: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    row_count: int | None = None
    #: Whether the variable is a DuckDB relation instead of a frame.
    lazy: bool = False
    #: If the options come from a sample: tests whether the whole frame confirms them.
    verify: Callable[[Any], bool] | None = None


def column(name: str) -> str:
    return f"{FRAME}[{literal(name)}]"


def path_code(name: str) -> str:
    """Only pandas knows what ~ means."""
    return f"os.path.expanduser({literal(name)})" if name[0] == "~" else literal(name)


def layout_assertion(test: str) -> str:
    message = '"The layout has changed"'
    is_long = len(f"assert {test}".rpartition("\n")[2]) + len(message) > LINE_CHARACTERS
    return f"assert {test}, " + (f"(\n{INDENT}{message}\n)" if is_long else message)
