"""A call, with its arguments read."""

from dataclasses import dataclass, field

from .values import NOTHING, Value, either


@dataclass(slots=True)
class Call:
    name: str  # The last part of what is called.
    positional: list[Value]
    named: dict[str, Value] = field(default_factory=dict)
    #: The keywords that are given as a literal None or False.
    off: frozenset[str] = frozenset()
    #: Whether `*` or `**` hides which argument goes where.
    spread: bool = False

    @property
    def values(self) -> list[Value]:
        return [*self.positional, *self.named.values()]

    @property
    def any(self) -> Value:
        return either(*self.values)

    @property
    def first(self) -> Value:
        return next(iter(self.values), NOTHING)

    def has(self, *keywords: str) -> bool:
        return any(word in self.named and word not in self.off for word in keywords)

    def argument(self, place: int, *keywords: str) -> Value | None:
        for word in keywords:
            if word in self.named:
                return self.named[word]
        return self.positional[place] if place < len(self.positional) else None
