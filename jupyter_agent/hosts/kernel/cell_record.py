"""Which cells have run in this kernel, how long each took, and which failed last."""

import time
from traceback import format_exception_only
from typing import Any

from ...analyst.kernel.internals import Shell
from ...base.metadata import Cell, is_prompt, source_hash


class CellRecord:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._seconds: dict[str, float] = {}
        #: By execution count, because `%reset` empties the shell's own history.
        self._hashes: dict[int | None, str] = {}
        self._starts: list[float] = []  # Steps run inside their prompt's cell.
        #: For front ends whose notebook can't be read.
        self.last_failure: Cell | None = None
        shell.events.register("pre_run_cell", self._begin)
        shell.events.register("post_run_cell", self._end)

    def seconds(self, source: str) -> float | None:
        return self._seconds.get(source_hash(source))

    def has_run(self, cell: Cell) -> bool:
        """Whether this kernel made the cell's outputs, from the source that it has now."""
        history, count = self._shell.history_manager.input_hist_raw, cell.get("execution_count")
        source = cell["source"].strip()
        if not isinstance(count, int):  # The front end doesn't say.
            return any(code.strip() == source for code in history)
        in_history = 0 <= count < len(history) and history[count].strip() == source
        return in_history or self._hashes.get(count) == source_hash(source)

    def _begin(self, info: object) -> None:
        self._starts.append(time.monotonic())

    def _end(self, result: Any) -> None:
        if not self._starts or not (source := getattr(getattr(result, "info", 0), "raw_cell", "")):
            return
        self._seconds[source_hash(source)] = time.monotonic() - self._starts.pop()
        self._hashes[result.execution_count] = source_hash(source)
        error = result.error_before_exec or result.error_in_exec
        if error and not self._starts and not is_prompt(source):
            self.last_failure = {
                "id": "failed",
                "cell_type": "code",
                "source": source,
                "metadata": {},
                "error": "".join(format_exception_only(error)).strip(),
            }
