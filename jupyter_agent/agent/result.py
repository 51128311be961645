"""What a run returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..notebook.cells import cells_of
from ..notebook.metadata import Cell
from .events import Event, RunFinished, StopReason, Usage


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """`error` says why there is no answer, if there is none."""

    answer: str
    stop_reason: StopReason
    error: str
    usage: Usage
    #: The numbers in the answer that no output shows.
    untraced: tuple[str, ...] = ()
    _cells: list[Cell] = field(repr=False)

    @cached_property
    def cells(self) -> list[Cell]:
        """nbformat cells: the steps that were kept, then the answer."""
        from nbformat import from_dict  # Importing it can take seconds.

        return [from_dict(cell) for cell in self._cells]


def result_of(events: Sequence[Event]) -> RunResult:
    end = events[-1]
    assert isinstance(end, RunFinished)
    return RunResult(
        answer=end.answer,
        stop_reason=end.stop_reason,
        error=end.error,
        usage=end.usage,
        untraced=end.checked.untraced if end.checked else (),
        _cells=cells_of(events),
    )
