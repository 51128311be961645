"""How long a first answer takes, beside later ones about the same table in the same kernel."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil

from jupyter_agent.base.settings import load_settings
from jupyter_agent.models.choose import choose_model
from jupyter_agent.models.embedded.model import EmbeddedModel, cache_folder

from . import ours
from .endpoint import Served, connect
from .questions import Question
from .runs import Run, data_of
from .scoring import Outcome


def of_one_table(questions: list[Question], count: int) -> list[Question]:
    return [question for question in questions if question.file == questions[0].file][:count]


def measure(run: Run, start: int, asked: list[Question], seconds: int) -> list[Outcome]:
    with data_of(asked[0]) as folder:
        return ours.ask(asked, folder, run.folder / f"first-{start}", seconds, imported=False)


def keep(run: Run, rounds: list[list[Outcome]]) -> None:
    (run.folder / "first.json").write_text(json.dumps(rounds, default=asdict, indent=1))


def lines(run: Run) -> Iterator[str]:
    path = run.folder / "first.json"
    for start, outcomes in enumerate(json.loads(path.read_text()) if path.exists() else (), 1):
        first, *later = (outcome["seconds"] for outcome in outcomes)
        failed = sum(not outcome["answer"] for outcome in outcomes)
        yield (
            f"First answer, start {start}: {first:.1f} s, {first / median(later):.1f} times a "
            f"later one ({median(later):.1f} s, median of {len(later)})"
        ) + f"; {failed} gave no answer" * bool(failed)


@contextmanager
def own_engines() -> Iterator[None]:
    """A cache with the user's models alone: their engine may be warm, and isn't ours to stop."""
    settings = load_settings()
    if not isinstance(choose_model(settings), EmbeddedModel):
        yield
        return
    (models := cache_folder(settings) / "models").mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as cache, patch.dict(os.environ, JUPYTER_AGENT_CACHE_DIR=cache):
        Path(cache, "models").symlink_to(models)
        yield


@contextmanager
def started() -> Iterator[Served]:
    """Only within `own_engines`, because it ends the engine."""
    model = connect()
    try:
        yield model
    finally:
        if model.pid:
            with suppress(psutil.NoSuchProcess):
                engine = psutil.Process(model.pid)
                engine.kill()
                engine.wait()
