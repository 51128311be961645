"""What stands for a kernel's objects, scopes and calls while its code is read."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

HOLE = "\0"  # In a string, a part that is only known when the code runs.
MAX_REACH = 48  # More objects than this are merged into one, which keeps the time linear.
MAX_TEXT = 5000

Kind = Literal[
    "container",  # A list, dict, set, tuple or iterator.
    "table",  # An array or a frame, or a number from one.
    "figure",  # Any part of a Matplotlib figure.
    "chart",
    "model",
    "generator",  # Of random numbers.
    "database",
    "library",  # Another object of a known package.
    "function",
    "class",
    "instance",
    "any",
]


@dataclass(eq=False, slots=True)
class Write:
    """A line that binds a name or changes an object. Its readers need `earlier` too."""

    cell: int | None  # None only joins the earlier ones.
    line: int = 1
    earlier: tuple["Write", ...] = ()
    sure: bool = True
    name: str = ""  # The one that it binds, if any.
    #: The cells that make this same import, of which any one will do.
    equals: list[int] | None = None


def joined(writes: Iterable[Write | None]) -> Write | None:
    found = tuple(dict.fromkeys(filter(None, writes)))
    return Write(None, earlier=found) if len(found) > 1 else next(iter(found), None)


@dataclass(eq=False, slots=True)
class Thing:
    """An object that can change, or a piece of hidden state."""

    kind: Kind = "any"
    holds: set["Thing"] = field(default_factory=set)
    changed: Write | None = None
    code: tuple["Function", ...] = ()
    #: Any use changes it, as with an iterator or a random generator.
    used_up: bool = False
    #: Objects whose changes show in this one, but not the other way: its class, a view's source.
    follows: tuple["Thing", ...] = ()
    #: The hidden state that changes with it, as a file does with its handle.
    writes_to: frozenset[str] = frozenset()
    #: Which of the objects that an instance holds were assigned to which attribute.
    fields: dict[str, frozenset["Thing"]] = field(default_factory=dict)
    #: A model that leaves the global random generators alone when it is fitted.
    steady: bool = False
    merged_into: "Thing | None" = None

    def current(self) -> "Thing":
        last = self
        while last.merged_into:
            last = last.merged_into
        if last is not self:
            self.merged_into = last
        return last


class Value(NamedTuple):
    """The objects that an expression may be. A number or a string is none."""

    things: frozenset[Thing] = frozenset()
    path: str = ""  # The dotted name of a module, or of something in one.
    text: str | None = None
    elements: tuple["Value", ...] = ()  # A tuple's, where they are known.
    is_mask: bool = False  # An array of booleans, so that indexing with it copies.
    changes_when_called: bool = False  # A bound method, as in `column.apply(counts.update)`.

    def now(self) -> set[Thing]:
        return {thing.current() for thing in self.things}

    def is_a(self, *kinds: Kind) -> bool:
        return bool(self.things) and all(thing.kind in kinds for thing in self.now())


NOTHING = Value()


class Binding(NamedTuple):
    value: Value
    write: Write | None


@dataclass(eq=False, slots=True)
class Scope:
    parent: "Scope | None" = None
    names: dict[str, Binding] = field(default_factory=dict)
    #: Names declared `global` or `nonlocal`, and where they live.
    outer: dict[str, "Scope"] = field(default_factory=dict)
    returned: list[Value] = field(default_factory=list)
    yields: bool = False


@dataclass(eq=False, slots=True)
class Function:
    name: str
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.GeneratorExp
    scope: Scope
    defaults: Value = NOTHING


def new(kind: Kind, *held: Value, used_up: bool = False, code: tuple[Function, ...] = ()) -> Value:
    holds = {thing for value in held for thing in value.things}
    return Value(frozenset([Thing(kind, holds, code=code, used_up=used_up)]))


def either(*values: Value) -> Value:
    if len(values) == 1:
        return values[0]
    things = {thing.current() for value in values for thing in value.things}
    if len(things) > MAX_REACH:
        things = {_merge(things)}
    paths = [value.path for value in values if value.path]
    only_paths = paths and all(value.path or not value.things for value in values)
    texts = {value.text for value in values}
    text = texts.pop() if len(texts) == 1 else None
    return Value(frozenset(things), paths[0] if only_paths else "", text)


def among(things: Iterable[Thing]) -> Value:
    return Value(frozenset(things))


def text_of(*parts: str | None) -> Value:
    text = "".join(HOLE if part is None else part for part in parts)
    return Value(text=text) if len(text) < MAX_TEXT else NOTHING


def reach(value: Value) -> set[Thing]:
    """The value's objects and all that they hold."""
    found: set[Thing] = set()
    waiting = list(value.things)
    while waiting:
        thing = waiting.pop().current()
        if thing not in found:
            found.add(thing)
            if len(thing.holds) > MAX_REACH:
                thing.holds = {held.current() for held in thing.holds}
            waiting += thing.holds
    return {_merge(found)} if len(found) > MAX_REACH else found


def parts(value: Value) -> Value:
    """An attribute, which may be a view of its owner or a method bound to it."""
    things = value.now()
    return Value(frozenset(things.union(*(thing.holds for thing in things))))


def member_of(value: Value, name: str) -> Value:
    things = value.now()
    if not all(name in thing.fields for thing in things):
        return parts(value)
    found: set[Thing] = set()
    for thing in things:  # What `setattr` or a library put there may have any name.
        found |= thing.fields[name] | thing.holds.difference(*thing.fields.values())
    return among(found)


def items(value: Value) -> Value:
    """What indexing or looping gives. A list's item is not the list; an array's row is a view."""
    found: set[Thing] = set()
    for thing in value.now():
        found |= thing.holds if thing.kind == "container" else {thing, *thing.holds}
    return Value(frozenset(found))


def _merge(things: set[Thing]) -> Thing:
    kinds = {thing.kind for thing in things}
    merged = Thing(
        "table" if kinds == {"table"} else "any",
        holds={held for thing in things for held in (*thing.holds, *thing.follows)} - things,
        changed=joined(thing.changed for thing in things),
        code=tuple(dict.fromkeys(function for thing in things for function in thing.code)),
        used_up=any(thing.used_up for thing in things),
        writes_to=frozenset(key for thing in things for key in thing.writes_to),
    )
    for thing in things:
        thing.merged_into = merged
    return merged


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
