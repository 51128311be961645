"""How long each cell took in this kernel, and which cell failed last."""

import time
from traceback import format_exception_only
from typing import Any

from ...analyst.kernel.internals import Shell
from ...base.metadata import Cell, is_prompt, source_hash


class CellRecord:
    def __init__(self, shell: Shell) -> None:
        self._seconds: dict[str, float] = {}
        self._starts: list[float] = []  # Steps run inside their prompt's cell.
        #: For front ends whose notebook can't be read.
        self.last_failure: Cell | None = None
        shell.events.register("pre_run_cell", self._begin)
        shell.events.register("post_run_cell", self._end)

    def seconds(self, source: str) -> float | None:
        return self._seconds.get(source_hash(source))

    def _begin(self, info: object) -> None:
        self._starts.append(time.monotonic())

    def _end(self, result: Any) -> None:
        if not self._starts or not (source := getattr(getattr(result, "info", 0), "raw_cell", "")):
            return
        self._seconds[source_hash(source)] = time.monotonic() - self._starts.pop()
        error = result.error_before_exec or result.error_in_exec
        if error and not self._starts and not is_prompt(source):
            self.last_failure = {
                "id": "failed",
                "cell_type": "code",
                "source": source,
                "metadata": {},
                "error": "".join(format_exception_only(error)).strip(),
            }
