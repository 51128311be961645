"""A part of a file or a folder, read without holding more than that part."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from .text import BOM, SAMPLE_BYTES, EditError, encoding_of

MAX_LINE_CHARACTERS = 1000
BLOCK_CHARACTERS = 1 << 20
MAX_ENTRIES = 200
MAX_SUBFOLDER_ENTRIES = 20
#: Of a larger folder, only this many entries are read and sorted.
MAX_SORTED_ENTRIES = 5000


def view_file(path: Path, first: int, last: int, room: int) -> str:
    """Numbered lines, in about `room` characters. `last` is 0 for the file's end."""
    if not path.is_file():
        raise EditError("It is not a regular file." if path.exists() else "There is no such file.")
    with path.open("rb") as raw:
        encoding = encoding_of(raw.read(SAMPLE_BYTES), path.name)
    shown: list[str] = []
    with path.open(encoding=encoding, errors="replace") as file:
        skipped = _skip(file, first - 1)
        for number, line in enumerate(_lines(file), first):
            if last and number > last:
                break
            if shown and (room := room - len(line) - len(str(number)) - 2) < 0:
                size = path.stat().st_size
                shown.append(f"[It has {size:,} bytes. For more, view from line {number}.]")
                break
            shown.append(f"{number}\t{line.removeprefix(BOM)}")
    if not shown and first > 1:
        raise EditError(f"It ends before line {first}, after {skipped:,} line ends.")
    return "\n".join(shown) or "(empty)"


def _skip(file: TextIO, lines: int) -> int:
    """In blocks, as a line may be as long as the file. Returns how many line ends it passed."""
    left = lines
    while left:
        place, block = file.tell(), file.read(BLOCK_CHARACTERS)
        if not block:
            break
        if (ends := block.count("\n")) >= left:
            file.seek(place)
            file.read(len(block) - len(block.split("\n", left)[-1]))
        left -= min(ends, left)
    return lines - left


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(BLOCK_CHARACTERS):
        text = line.removesuffix("\n")
        if len(text) == BLOCK_CHARACTERS:
            yield f"{text[:MAX_LINE_CHARACTERS]} [... too long a line to read past]"
            return
        cut = len(text) - MAX_LINE_CHARACTERS
        yield f"{text[:MAX_LINE_CHARACTERS]} [... {cut:,} more characters]" if cut > 0 else text


def view_folder(path: Path) -> str:
    """Two levels. Links and hidden folders are not entered."""
    entries, more = _entries(path, MAX_ENTRIES)
    lines: list[str] = []
    room = MAX_ENTRIES - len(entries)
    for entry in entries:
        lines.append(_described(entry))
        is_plain = entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", "__"))
        if is_plain and room > 0 and os.access(entry, os.R_OK):
            inner, rest = _entries(Path(entry), min(room, MAX_SUBFOLDER_ENTRIES))
            lines += [f"  {line}" for line in (*map(_described, inner), *rest)]
            room -= len(inner)
    return "\n".join([*lines, *more]) or "(empty)"


def _entries(folder: Path, most: int) -> tuple[list[os.DirEntry[str]], list[str]]:
    with os.scandir(folder) as scan:
        entries = sorted(islice(scan, MAX_SORTED_ENTRIES), key=lambda entry: entry.name)
    over = "over " if len(entries) == MAX_SORTED_ENTRIES else ""
    return entries[:most], [f"[{over}{len(entries) - most:,} more]"] if len(entries) > most else []


def _described(entry: os.DirEntry[str]) -> str:
    name = entry.name.encode(errors="replace").decode()
    if entry.is_symlink():
        return f"{name} (a link)"
    return f"{name}/" if entry.is_dir() else f"{name} ({entry.stat().st_size:,} bytes)"
