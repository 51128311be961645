"""Saving a command's notebook as it runs, and once more however the run ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nbformat import NotebookNode

from ...base.files import note_written
from ...notebook.files import Saver
from ...notebook.runner import NotebookRunner


class Saving:
    def __init__(
        self, notebook: NotebookNode, path: Path | None, writer: str, say: Callable[[str], None]
    ) -> None:
        """Create it before the notebook is changed. Without a `writer`, that is run in place."""
        self._path, self._writer, self._say = path, writer, say
        self._saver = Saver(notebook, path, in_place=not writer) if path else None
        # A new question has no cell in common with the file, which it replaces only with an answer.
        self._waits_for_answer = writer == "ask" and path is not None and path.exists()

    def save(self, reached: set[str]) -> None:
        if self._saver and self._path and not self._waits_for_answer:
            self._saver.save(reached)
            if self._writer and not self._saver.has_merged:
                note_written(self._path, self._writer)

    @contextmanager
    def after(self, runner: NotebookRunner) -> Iterator[None]:
        try:
            yield
            self._waits_for_answer = False
        finally:
            if runner.code_cells_executed:
                self.save(runner.reached)
            if self._saver and self._saver.has_saved:
                merged = ", with the edits made meanwhile" if self._saver.has_merged else ""
                self._say(f"Saved {self._path}{merged}")
