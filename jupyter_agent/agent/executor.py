"""What the code tool asks of whatever runs its code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from .events import Output
from .interrupts import Interrupts


class OutputListener(Protocol):
    def __call__(self, outputs: Sequence[Output], *, replace: bool) -> None: ...


@dataclass(frozen=True)
class Execution:
    outputs: list[Output]
    #: The exception's name and message, or "" when there was none.
    error: str
    execution_count: int | None
    #: Puts the variables back as they were, and returns the names that are gone.
    roll_back: Callable[[], list[str]]
    #: What it changed that has no snapshot, which a rollback leaves as it is.
    lost: Sequence[str] = ()
    #: The variables that it changed in place, and those that it bound anew or deleted.
    changed: Sequence[str] = ()
    rebound: Sequence[str] = ()


class Executor(Protocol):
    def execute(
        self, code: str, listener: OutputListener, interrupts: Interrupts, timeout: float
    ) -> Execution:
        """Run `code` as a cell. Stop and the timeout show in `interrupts`, and raise nothing."""
