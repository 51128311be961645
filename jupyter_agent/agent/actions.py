"""What a tool did outside the kernel's variables, and knows how to take back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .effects import Effect
from .events import Event


class UndoableAction:
    #: Of several actions with one subject, such as a file, undo reports the earliest.
    subject = ""
    #: The variables that a step binds anew as part of it, which is no cause for a warning.
    rebinds: frozenset[str] = frozenset()

    def take_back(self) -> bool:
        """Whether that could be done. It raises nothing."""
        raise NotImplementedError

    def redo(self) -> None:
        """For an action that was taken back."""

    def outcome(self) -> str:
        """How `take_back` went, for the user. Empty if it is not worth a line."""
        return ""


class IrreversibleAction(UndoableAction):
    """An action on another machine or in another program, which undo can only name."""

    def __init__(self, what: str) -> None:
        self.subject = what

    def take_back(self) -> bool:
        return False

    def outcome(self) -> str:
        return f"Not taken back: {self.subject}."


@dataclass(frozen=True, kw_only=True)
class ActionTaken(Event):
    """A tool did something that no step records. Its `effects` can't be taken back."""

    action: UndoableAction | None = field(default=None, repr=False)
    effects: tuple[Effect, ...] = ()


class UndoneActions:
    """Takes these actions back, the last one first."""

    def __init__(self, actions: Sequence[UndoableAction]) -> None:
        self._undone: list[UndoableAction] = []
        outcomes: dict[str, tuple[bool, str]] = {}
        for action in reversed(actions):
            # Once one has to stay, so have those that it rests on.
            if outcomes.get(action.subject, (True, ""))[0]:
                is_undone = action.take_back()
                outcomes[action.subject] = is_undone, action.outcome()
                if is_undone:
                    self._undone.append(action)
        said = [*reversed(outcomes.values())]
        self.done_lines = [line for is_undone, line in said if line and is_undone]
        self.left_lines = [line for is_undone, line in said if line and not is_undone]

    def redo(self) -> None:
        for action in reversed(self._undone):
            action.redo()
