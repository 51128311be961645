"""The plain files that memory is kept in. The user may edit them at any time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...agent.actions import UndoableAction
from ...base.errors import AgentError, UsageError
from ...base.project import FOLDER, INSTRUCTIONS, project_root, user_folder

FACTS = "memory.md"
MAX_BYTES = 200_000
MAX_FACT_CHARACTERS = 500
PASSAGE_CHARACTERS = 1000

_HEADING = "# Remembered facts\n\n"


@dataclass(frozen=True)
class Source:
    path: Path
    title: str
    holds_facts: bool
    passages: tuple[str, ...] = ()
    fault: str = ""

    @property
    def size(self) -> int:
        return sum(map(len, self.passages))


def read_sources() -> list[Source]:
    own, root = user_folder(), project_root()
    places = [
        (own / INSTRUCTIONS, own, "The user's instructions", False),
        (root / INSTRUCTIONS, root, "The project's instructions", False),
        (own / FACTS, own, "The user asked you to remember", True),
        (root / FOLDER / FACTS, root, "The user asked you to remember, for this project", True),
    ]
    sources = []
    for path, folder, title, holds_facts in places:
        try:
            if path.is_file():
                text = _read(path, None if folder == own else folder)
                sources.append(Source(path, title, holds_facts, _passages(text, holds_facts)))
        except (AgentError, OSError) as error:
            sources.append(Source(path, title, holds_facts, fault=str(error)))
    return sources


@dataclass
class Fact(UndoableAction):
    """A line of the project's file. It `is_new` unless it was there already."""

    path: Path
    text: str
    is_new: bool = False
    _is_gone: bool = False

    def take_back(self) -> bool:
        with suppress(OSError):
            lines = self.path.read_bytes().splitlines(keepends=True)
            own = f"- {self.text}".encode(errors="replace")
            self.path.write_bytes(b"".join(line for line in lines if line.rstrip() != own))
            self._is_gone = True
        return self._is_gone

    def redo(self) -> None:
        with suppress(AgentError):
            _append(self.path, self.text)

    def outcome(self) -> str:
        return f"{'Forgotten' if self._is_gone else 'Still remembered'}: {self.text}"


def add_fact(text: str) -> Fact:
    text, root = " ".join(text.split()), project_root()
    if not 0 < len(text) <= MAX_FACT_CHARACTERS:
        raise UsageError(f"Give the fact in 1 to {MAX_FACT_CHARACTERS} characters.")
    _require_inside(path := root / FOLDER / FACTS, root)
    fact = Fact(path, text, _append(path, text))
    fact.subject = f"fact {text}"
    return fact


def _append(path: Path, fact: str) -> bool:
    text = _read(path, None) if path.exists() else ""
    if f"- {fact}" in text.splitlines():
        return False
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8", errors="replace") as file:
            if not text:
                file.write(_HEADING)
            elif not text.endswith("\n"):
                file.write("\n")
            file.write(f"- {fact}\n")
    except OSError as error:
        raise AgentError(f"{path} can't be written: {error.strerror}.") from None
    return True


def _read(path: Path, project: Path | None) -> str:
    if project:
        _require_inside(path, project)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise AgentError(f"{path} was not read: it has over {MAX_BYTES:,} bytes. Shorten it.")
        return path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise AgentError(f"{path} can't be read: {error.strerror}.") from None


def _require_inside(path: Path, project: Path) -> None:
    """A downloaded project must not get another of the user's files sent to the model."""
    target = path.resolve()
    if not target.is_relative_to(project.resolve()) or target.suffix != ".md":
        raise AgentError(f"{path} was not used: it is a link to {target}. Put a copy in its place.")


def _passages(text: str, is_list: bool) -> tuple[str, ...]:
    """A list's lines, or paragraphs, each heading with the one below it."""
    if is_list:
        parts = [line for line in text.splitlines() if not line.startswith("#")]
    else:
        parts = re.split(r"\n\s*\n", re.sub(r"(?m)^(#.*\n)\s*\n", r"\1", text))
    pieces = (
        piece
        for part in parts
        for piece in re.findall(
            rf"(?s).{{1,{PASSAGE_CHARACTERS}}}(?:\n|\Z)|.{{1,{PASSAGE_CHARACTERS}}}", part
        )
    )
    return tuple(dict.fromkeys(filter(None, map(str.strip, pieces))))
