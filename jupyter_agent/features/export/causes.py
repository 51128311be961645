"""The likely reasons why a cell gave a different result in a fresh kernel."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...base.metadata import RAISES_TAG, Cell
from ...code.dataflow.graph import Graph
from .fresh_kernel import Rerun
from .noise import may_be_unordered, measures_time
from .record import Origin, files_named, name_of

_MAX_NAMED_FILES = 3
_DRAWS_AT_RANDOM = re.compile(r"\b(point|strip|cat|reg|lm)plot\(")
_SEES_MIRROR = re.compile(
    r"(?m)\.resolve\(|realpath|symlink|islink|lstat|tarfile|\b(ls +-\w*l|du|find) |^\s*!.*>"
)


class Causes:
    """Ask about the cells from the top, because a cell may fail because of an earlier one."""

    def __init__(self, cells: list[Cell], numbers: dict[str, int], origin: Origin) -> None:
        self._cells = {cell["id"]: cell for cell in cells}
        self._graph = Graph(cells)
        self._numbers, self._origin = numbers, origin

    def of(self, cell_id: str, reruns: dict[str, Rerun], broken: dict[str, str]) -> list[str]:
        """`broken` says what happened to each earlier cell that didn't finish."""
        cell = self._cells[cell_id]
        needed = sorted(self._graph.needs([cell_id]), key=self._graph.position, reverse=True)
        if above := [one for one in needed[1:] if one in broken]:
            return [f"it needs cell {self._numbers[above[-1]]}, which {broken[above[-1]]}"]
        errors = [output for output in reruns[cell_id].outputs if "ename" in output]
        is_old = any("ename" in output for output in cell["outputs"])
        if errors and is_old and RAISES_TAG not in cell["metadata"].get("tags", ()):
            return [f"it had failed when it was saved: fix it, or tag it {RAISES_TAG}"]
        if errors and (cause := self._of_error(errors[0]["ename"], errors[0]["evalue"])):
            return [cause]
        if cell["execution_count"] is None and not cell["outputs"] and not errors:
            return ["it has no saved output to compare with: run the notebook and save it first"]
        read = {Path(path) for one in needed if one in reruns for path in reruns[one].read}
        read |= files_named(self._graph, needed, self._origin.folder)
        files = {path: self._origin.has_changed(path) for path in sorted(read)}
        sure = [*self._changed_files(files), *self._in_the_code(needed)]
        if not sure and _SEES_MIRROR.search(cell["source"]):
            return ["verifying itself: the kernel sees your files as links, in a read-only mirror"]
        return sure or [*self._guesses(files, needed)]

    def varies_in_order(self, cell_id: str) -> bool:
        """Whether Polars alone varies the row order. The user's own random draws are results."""
        needed = sorted(self._graph.needs([cell_id]), key=self._graph.position)
        is_drawn = any(self._graph.traits(one).unseeded for one in needed)
        return not is_drawn and may_be_unordered(self._cells[one]["source"] for one in needed)

    def _of_error(self, kind: str, message: str) -> str:
        if kind == "NameError" and (name := re.search(r"'(\w+)'", message)):
            if makers := self._graph.makers(name[1]):
                return (
                    f"a variable from a deleted cell, or cells run out of order: {name[1]} is made "
                    f"only in cell {self._numbers[makers[0]]}"
                )
            return f"a variable from a deleted cell: no cell above makes {name[1]}"
        return {
            "ModuleNotFoundError": "a package that the fresh kernel doesn't have",
            "FileNotFoundError": "a changed file: it has been moved or deleted",
            "EOFError": "it waits for someone to type",
            "PermissionError": "it writes where verifying can't keep the write from your files",
        }.get(kind, "")

    def _changed_files(self, files: dict[Path, str | None]) -> Iterator[str]:
        changed = [(path, how) for path, how in files.items() if how]
        for path, how in changed[:_MAX_NAMED_FILES]:
            yield f"a changed file: {name_of(path, self._origin.folder)} {how}"

    def _in_the_code(self, needed: list[str]) -> Iterator[str]:
        traits = [(one, self._graph.traits(one)) for one in needed]
        for one in [one for one, own in traits if own.unseeded][:1]:
            yield f"no seed: cell {self._numbers[one]} draws random numbers without one"
        if may_be_unordered(self._cells[one]["source"] for one in reversed(needed)):
            yield "Polars gives groups in any order: sort them, or pass maintain_order=True"
        # A cell above that only times itself is an unlikely cause.
        timing = [one for one in needed[1:] if measures_time(self._cells[one]["source"], "")]
        for one in [one for one, own in traits if own.clock and one not in timing][:1]:
            yield f"the clock: cell {self._numbers[one]} reads the date or the time"

    def _guesses(self, files: dict[Path, str | None], needed: list[str]) -> Iterator[str]:
        unknown = [name_of(path, self._origin.folder) for path, how in files.items() if how is None]
        if unknown:
            yield f"a changed file: {', '.join(unknown[:_MAX_NAMED_FILES])} may have changed"
        counts = [count for one in needed if (count := self._cells[one]["execution_count"])]
        if _DRAWS_AT_RANDOM.search(self._cells[needed[0]]["source"]):
            yield "seaborn draws error bars and jitter at random: pass seed=0, or np.random.seed(0)"
        if counts != sorted(counts, reverse=True):
            yield "the cells were run in a different order from the notebook's"
        yield (
            "a variable from a deleted cell, a cell that was edited or run twice, or another "
            "version of a package"
        )
