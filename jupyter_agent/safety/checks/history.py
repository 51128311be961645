"""What is known of how a value was made, and the operations in which values take part."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .joins import Repeats
    from .means import GroupMeans
    from .periods import PartialPeriod


@dataclass(frozen=True)
class History:
    #: The joins that repeated its rows.
    repeats: tuple["Repeats", ...] = ()
    #: Its columns that hold the means of groups.
    means: tuple["GroupMeans", ...] = ()
    #: Its rows were picked from a larger table, so a value may well be absent.
    is_subset: bool = False
    partial_period: "PartialPeriod | None" = None
    #: What its library's module has noted, such as the keys of a `groupby`.
    notes: tuple[Any, ...] = ()


NO_HISTORY = History()


class Histories:
    """By the identity of each value, which is neither changed nor kept alive."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[weakref.ref[Any], History]] = {}

    def of(self, value: object) -> History:
        known = self._known.get(id(value))
        return known[1] if known and known[0]() is value else NO_HISTORY

    def set(self, value: object, history: History) -> None:
        known, key = self._known, id(value)
        if history == NO_HISTORY:
            known.pop(key, None)
            return
        with suppress(TypeError):  # A number or a list.
            known[key] = weakref.ref(value, lambda _: known.pop(key, None)), history


@dataclass
class Operand:
    value: Any
    #: The variable that its expression starts from.
    variable: str = ""
    history: History = NO_HISTORY
    #: The table that it is a part of, if it was taken from one in the same expression.
    table: "Operand | None" = None


@dataclass
class Operation:
    #: As `Site` has it: "merge", "str.contains", "eq", or "[]" and "." for a selection.
    name: str
    receiver: Operand
    positional: Sequence[Operand]
    keywords: Mapping[str, Operand]
    #: Those that the code can see where the operation stands.
    variables: Callable[[], Mapping[str, Any]]
    history_of: Callable[[object], History]
    #: The name of the operation that takes its result, or "".
    next: str = ""
    #: Its value is None until the operation has run. A library's module fills in its history.
    result: Operand = field(default_factory=lambda: Operand(None))

    @property
    def operands(self) -> list[Operand]:
        return [self.receiver, *self.positional, *self.keywords.values()]

    def operand(self, position: int | None, *keywords: str) -> Operand | None:
        """An argument, which may be given in either way."""
        if position is not None and position < len(self.positional):
            return self.positional[position]
        return next((self.keywords[word] for word in keywords if word in self.keywords), None)

    def argument(self, position: int | None, *keywords: str, default: Any = None) -> Any:
        found = self.operand(position, *keywords)
        return default if found is None or found.value is None else found.value


def as_list(value: Any) -> list[Any]:
    """Libraries take one column or several in the same place."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def repeats_of(operands: Iterable[Operand]) -> tuple["Repeats", ...]:
    return tuple(dict.fromkeys(one for operand in operands for one in operand.history.repeats))
