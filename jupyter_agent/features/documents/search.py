"""Finding the passages of the project's files that suit some words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...base.ranking import Index, terms
from ...base.secrets import Masker
from .project import Project, RefusedError
from .texts import masked_lines, text_of

WALK_SECONDS = 2
#: What one search reads, and the part of that which it ranks.
MAX_CHARACTERS, MAX_RANKED_CHARACTERS = 20_000_000, 1_000_000
#: A larger file of these kinds is data. Its rows would bury the passages that explain them.
MAX_DATA_BYTES = 50_000
PASSAGE_CHARACTERS = 600
MAX_FOUND, MAX_FROM_ONE_FILE = 6, 3

_PROSE = "md|markdown|rst|txt|adoc|org|qmd|rmd|names"
_CODE = "ya?ml|sql|py|r|ipynb|toml|tex|lkml|dbml|sas|do|jl"
_DATA = "csv|tsv|json|xml|html?"
_DICTIONARY = r".*(dictionar|codebook|glossar|metadata|datapackage|schema|definitions|columns).*"

#: Files that are written to be read, by their names. The model is told of these.
DOCUMENT = re.compile(
    rf"(?i)(?!(licen[cs]e|copying|changelog|contributing|code_of_conduct|requirements.*|constraints"
    rf"|agents|claude)\.)(readme|.+\.({_PROSE})|{_DICTIONARY}\.({_DATA}|ya?ml))"
)
_SEARCHED = re.compile(rf"(?i)readme|.+\.({_PROSE}|{_CODE}|{_DATA})")
_DATA_FILE = re.compile(rf"(?i).+\.({_DATA})")


@dataclass(frozen=True)
class Passage:
    file: str
    line: int
    text: str
    #: The heading that it stands under, or its table's header.
    heading: str

    def __str__(self) -> str:
        under = f" (under: {self.heading})" if self.heading not in self.text else ""
        return f"{self.file}, line {self.line}{under}:\n{self.text}"


@dataclass
class Found:
    passages: list[Passage] = field(default_factory=list)
    files_searched: int = 0
    is_complete: bool = True


def search(project: Project, query: str, mask: Masker) -> Found:
    listing = project.walk(_SEARCHED, WALK_SECONDS)
    found = Found(is_complete=listing.is_complete)
    # Ranking is slow, so it gets only what has a word's start. A stem's last letter may be its own.
    starts = {term[: max(len(term) - 1, 3)][:5] for term in terms(query)}

    def may_suit(text: str) -> bool:
        return any(map(text.casefold().__contains__, starts))

    candidates: list[Passage] = []
    to_read, to_rank = MAX_CHARACTERS, MAX_RANKED_CHARACTERS
    for path in sorted(listing.files, key=lambda path: not DOCUMENT.fullmatch(path.name)):
        if to_read <= 0 or to_rank <= 0:
            found.is_complete = False
            break
        name = project.name_of(path)
        if not (text := _searchable_text(path)):
            continue
        found.files_searched += 1
        to_read -= len(text)
        if may_suit(name + text):
            to_rank -= len(text)
            passages = _passages(name, masked_lines(text, mask))
            candidates += (one for one in passages if may_suit(name + one.heading + one.text))
    texts = {str(n): f"{one.file} {one.heading} {one.text}" for n, one in enumerate(candidates)}
    for hit in Index(texts).search(query, loosely=True):
        passage = candidates[int(hit.key)]
        if sum(other.file == passage.file for other in found.passages) < MAX_FROM_ONE_FILE:
            found.passages.append(passage)
        if len(found.passages) == MAX_FOUND:
            break
    return found


def _searchable_text(path: Path) -> str:
    try:
        is_data = _DATA_FILE.fullmatch(path.name) and not DOCUMENT.fullmatch(path.name)
        return "" if is_data and path.stat().st_size > MAX_DATA_BYTES else text_of(path, path.name)
    except (RefusedError, OSError):
        return ""


def _passages(file: str, lines: list[str]) -> Iterator[Passage]:
    is_markdown = file.lower().endswith(("md", ".markdown"))
    heading = lines[0][:200] if lines and file.lower().endswith((".csv", ".tsv")) else ""
    first, size = 1, 0
    held: list[str] = []
    for number, line in enumerate(lines, 1):
        is_heading = is_markdown and bool(re.match(r"#+ ", line))
        # A paragraph may be one line of any length.
        for start in range(0, len(line) or 1, PASSAGE_CHARACTERS):
            piece = line[start : start + PASSAGE_CHARACTERS]
            if size and (is_heading or size + len(piece) > PASSAGE_CHARACTERS):
                yield Passage(file, first, "\n".join(held).rstrip(), heading)
                size = 0
            if not size:
                first, held = number, []
            held.append(piece)
            size += len(piece)
        if is_heading:
            heading = line[:200]
    if size:
        yield Passage(file, first, "\n".join(held).rstrip(), heading)
