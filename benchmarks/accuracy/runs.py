"""A labelled run on disk: how it was set up, and a file for each question that it has answered."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jupyter_agent.base.errors import UsageError
from jupyter_agent.notebook.files import write_whole

from .questions import HELD_OUT, Question
from .scoring import Outcome


@dataclass(frozen=True)
class Run:
    build: Path
    label: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.+-]*", self.label):
            raise UsageError(f"{self.label!r} can't be a label. Use letters, digits and - _ . +")

    @property
    def folder(self) -> Path:
        return self.build / "accuracy" / self.label

    @property
    def setup(self) -> dict[str, Any]:
        if not (path := self.folder / "setup.json").exists():
            known = ", ".join(sorted(p.name for p in self.folder.parent.glob("*/"))) or "none"
            raise UsageError(f"There is no run {self.label}. The runs are: {known}.")
        return json.loads(path.read_text())

    def begin(self, setup: dict[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (path := self.folder / "setup.json").exists():
            path.write_text(json.dumps(setup, indent=1))
        kept = self.setup
        if changed := sorted(name for name in kept | setup if kept.get(name) != setup.get(name)):
            was = ", ".join(f"{name}={kept.get(name)}" for name in changed)
            raise UsageError(f"The run {self.label} was made with {was}. Choose another --label.")

    def path(self, question: Question) -> Path:
        # Held-out answers are elsewhere, so that no search of a run's folder turns them up.
        apart = self.build / HELD_OUT / self.label
        folder = apart if question.split == HELD_OUT else self.folder / question.split
        return folder / f"{question.id}.json"

    def outcome(self, question: Question) -> Outcome | None:
        path = self.path(question)
        outcome = Outcome(**json.loads(path.read_text())) if path.exists() else None
        return outcome if outcome and outcome.question == question.digest else None

    def keep(self, question: Question, outcome: Outcome) -> None:
        kept = asdict(outcome) | {"question": question.digest}
        write_whole(json.dumps(kept, indent=1).encode(), self.path(question))


@contextmanager
def data_of(question: Question) -> Iterator[Path]:
    """A folder with its file alone, far from the labels. The folder above is for logs."""
    with TemporaryDirectory() as above:
        (folder := Path(above, "data")).mkdir()
        shutil.copyfile(question.file, folder / question.file.name)
        yield folder
