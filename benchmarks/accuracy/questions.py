"""What a question is, and how some are chosen."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from .labels import Label

HELD_OUT, OFFICIAL = "held_out", "official"
#: The splits of which only totals are told.
UNREAD = (HELD_OUT, "loose")


@dataclass(frozen=True, kw_only=True)
class Question:
    split: str
    id: str
    #: DABench's level, or an everyday question's kind.
    level: str
    #: Asked in one conversation. Only the last is scored and timed.
    prompts: tuple[str, ...]
    #: What writes or reads each data file, by its name.
    files: Mapping[str, Callable[[], bytes]] = field(repr=False)
    #: The code that loads each frame, by its variable.
    frames: Mapping[str, str]
    #: Whether our agent is given the files, in place of loaded frames.
    by_file: bool = False
    #: What the answer must hold, by name.
    labels: Mapping[str, tuple[Label, ...]] = field(default_factory=dict)
    needs_chart: bool = False
    #: For the official score: what each field of the `--returns` class must equal.
    fields: Mapping[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        """Changes when a kept answer no longer is an answer to this question."""
        asked = repr((self.prompts, self.frames, self.by_file, [*self.fields])).encode()
        return digest(asked + b"".join(read() for read in self.files.values()))

    @property
    def loading(self) -> str:
        lines = (f"{name} = {code}" for name, code in self.frames.items())
        return "\n".join(["import pandas as pd", "", *lines])


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def sample(questions: Iterable[Question], size: int, seed: int) -> list[Question]:
    """The same on any machine, and a part of every larger sample with that seed."""
    return sorted(questions, key=lambda question: digest(f"{seed} {question.id}".encode()))[:size]
