"""What a question is, and how some are chosen."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .labels import Label

#: Of this split, only totals are told.
HELD_OUT = "held_out"
OFFICIAL = "official"


@dataclass(frozen=True, kw_only=True)
class Question:
    split: str
    id: str
    #: DABench's level, or the type of a DataBench answer.
    level: str
    prompt: str
    file: Path
    #: The function of pandas that reads the file.
    reader: str
    #: Whether our agent is given the file, in place of a loaded frame.
    by_file: bool = False
    #: What the answer must hold, by name.
    labels: Mapping[str, tuple[Label, ...]] = field(default_factory=dict)
    #: For the official score: what each field of the `--returns` class must equal.
    fields: Mapping[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        """Changes when a kept answer no longer is an answer to this question."""
        asked = repr((self.prompt, self.by_file, [*self.fields])).encode()
        return digest(asked + self.file.read_bytes())

    @property
    def loading(self) -> str:
        return f"import pandas as pd\n\ndf = pd.{self.reader}({self.file.name!r})"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def sample(questions: Iterable[Question], size: int, seed: int) -> list[Question]:
    """The same on any machine, and a part of every larger sample with that seed."""
    return sorted(questions, key=lambda question: digest(f"{seed} {question.id}".encode()))[:size]
