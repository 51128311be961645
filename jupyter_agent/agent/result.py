"""What a run returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..notebook.cells import cells_of
from ..notebook.metadata import Cell
from .events import Event, RunFinished, StopReason, Usage


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """`cells` are nbformat cells: the steps that were kept, then the answer."""

    answer: str
    stop_reason: StopReason
    error: str
    usage: Usage
    cells: list[Cell] = field(repr=False)


def result_of(events: Sequence[Event]) -> RunResult:
    end = events[-1]
    assert isinstance(end, RunFinished)
    return RunResult(
        answer=end.answer,
        stop_reason=end.stop_reason,
        error=end.error,
        usage=end.usage,
        cells=cells_of(events),
    )
