"""What inspecting one file finds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from .code import Code, call
from .sources import Source

_SUFFIXES = {"gzip": ".gz", "bz2": ".bz2", "xz": ".xz", "zstd": ".zst", "zip": ".zip"}


@dataclass
class Table:
    source: Source
    #: A function of pandas, and how to call it.
    reader: str
    options: dict[str, Any] = field(default_factory=dict)
    #: The reader's first argument, given the code for the path, where the path itself won't do.
    argument: Callable[[Code], Code] | None = None
    #: Whether that argument is a mapping of the reader's keywords.
    spread: bool = False
    imports: list[str] = field(default_factory=list)
    #: Called on what the reader returns.
    methods: list[str] = field(default_factory=list)
    #: Which options the reader has for values: read_csv's, read_excel's, or none.
    cleaning: Literal["csv", "excel", "none"] = "none"
    #: Distinct cells of each column: all of them, or enough to show every kind.
    values: dict[str, list[str]] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    separator: str = ""
    row_count: int | None = None
    #: Phrases for what the options say anyway, and sentences for what they don't.
    facts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def unpack(self) -> None:
        """pandas tells compression by a file's name, and takes only archives of one file."""
        source = self.source
        if source.crowded_archive:
            self.imports.append("from zipfile import ZipFile")
            self.argument = lambda path: call(f"ZipFile({path}).open", source.member)
            return
        name = source.name.lower()
        implied = next((kind for kind, suffix in _SUFFIXES.items() if name.endswith(suffix)), "")
        if implied != source.compression:
            self.options["compression"] = source.compression or None
