"""The kernel as the cells above have left it, and what each cell takes from it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from .values import NOTHING, Binding, Scope, Thing, Value, Write, among, either, joined, reach

SETTINGS = "settings"  # Flags, paths, filters and the like, which every later cell reads.


@dataclass
class Traits:
    """What can make code give another result next time. In a path, `*` is an unknown part."""

    unseeded: bool = False
    clock: bool = False
    files_read: set[str] = field(default_factory=set)
    files_written: set[str] = field(default_factory=set)
    packages: set[str] = field(default_factory=set)


@dataclass
class Facts:
    """What one cell does."""

    reads: dict[Write, int] = field(default_factory=dict)  # With the first line to read each.
    names_read: dict[str, int] = field(default_factory=dict)  # Before the cell binds them.
    names_bound: dict[str, int] = field(default_factory=dict)
    unmade: set[str] = field(default_factory=set)
    traits: Traits = field(default_factory=Traits)
    draws: bool = False
    shows: bool = False


class State:
    def __init__(self) -> None:
        self.top = Scope()
        self.cells: list[Facts] = []
        self.facts = Facts()
        self.line = 1
        self.hidden: dict[str, Thing] = defaultdict(Thing)
        self.objects: dict[str, Thing] = defaultdict(Thing)  # Packages and databases.
        self.seeded: set[str] = set()
        self.modules: set[Thing] = set()
        self.packages: set[str] = set()
        self.star_imports: set[str] = set()
        self.names_unknown = False  # Code has run that may have bound any name.
        self.figure: Value | None = None  # pyplot's current one.
        self.inline = False
        self.times_given_up = 0
        self.last_result = Binding(NOTHING, None)
        self._all_above: Write | None = None
        self._journals: list[list[tuple[Scope, str, Binding | None]]] = []

    @property
    def position(self) -> int:
        return len(self.cells) - 1

    @property
    def is_certain(self) -> bool:
        """Whether the code being read runs whenever its cell does."""
        return not self._journals

    def begin_cell(self) -> None:
        if self.cells:
            self._all_above = self.write(self._all_above)
        self.facts, self.line = Facts(), 1
        self.cells.append(self.facts)

    def write(self, earlier: Write | None = None, sure: bool = True) -> Write:
        return Write(self.position, self.line, (earlier,) if earlier else (), sure)

    def need(self, write: Write | None) -> None:
        if write:
            self.facts.reads.setdefault(write, self.line)

    def read(self, value: Value) -> set[Thing]:
        things = reach(value)
        for thing in things:
            self.need(thing.changed)
            for followed in reach(among(thing.follows)) if thing.follows else ():
                self.need(followed.changed)
        return things

    def change(self, things: Iterable[Thing], sure: bool = True) -> None:
        for thing in things:
            last = thing.changed
            if not last or last.cell != self.position or (sure and not last.sure):
                thing.changed = self.write(last, sure)
                self.change_hidden(*thing.writes_to)

    def store(self, owner: Value, *stored: Value) -> None:
        things = owner.now()
        self.change(things, sure=len(things) == 1)
        for thing in things:
            if thing.kind == "table":  # It copies what is put into it, unless that is an object.
                objects = (one for value in stored for one in reach(value))
                thing.holds.update(t for t in objects if t.kind not in ("table", "container"))
            else:
                thing.holds.update(one for value in stored for one in value.things)

    def read_hidden(self, *keys: str) -> None:
        for key in keys:
            self.need(self.hidden[key].changed)

    def change_hidden(self, *keys: str) -> None:
        if keys:
            self.change(self.hidden[key] for key in keys)

    def replace_hidden(self, key: str) -> None:
        if self.is_certain:
            self.hidden[key].changed = None
        self.change_hidden(key)

    def read_anything(self) -> None:
        self.need(self._all_above)

    def do_anything(self) -> None:
        """For code that can't be followed: it needs all above it, and all below need it."""
        self.read_anything()
        self.change_hidden(SETTINGS)
        self.names_unknown = True

    def bind(self, scope: Scope, name: str, binding: Binding | None) -> None:
        if self._journals:
            self._journals[-1].append((scope, name, scope.names.get(name)))
        _set(scope, name, binding)

    def note_result(self, result: Value, was_shown: bool) -> None:
        """A cell's last line may give None, which leaves `_` as it was."""
        old = Binding(NOTHING, None) if was_shown else self.last_result
        kept = either(result, old.value) if len(old.value.things) < 4 else result
        self.last_result = Binding(kept, self.write(old.write))

    def one_of(self, *branches: Callable[[], object]) -> None:
        """Reads branches of which just one runs, and to its end."""
        ends = []
        for branch in branches:
            journal = self._journal_of(branch)
            ends.append({(scope, name): scope.names.get(name) for scope, name, _ in journal})
            for scope, name, old in reversed(journal):
                _set(scope, name, old)
        for scope, name in {key: None for end in ends for key in end}:
            old = scope.names.get(name)
            self.bind(scope, name, any_binding(end.get((scope, name), old) for end in ends))

    def perhaps(self, block: Callable[[], object]) -> None:
        """Reads code that may stop anywhere, so that a name may have any value that it had."""
        seen = defaultdict(list)
        for scope, name, old in self._journal_of(block):
            seen[scope, name].append(old)
        for (scope, name), olds in seen.items():
            last = scope.names.get(name)
            _set(scope, name, olds[0])
            self.bind(scope, name, any_binding([*olds, last]))

    def _journal_of(self, block: Callable[[], object]) -> list[tuple[Scope, str, Binding | None]]:
        journal: list[tuple[Scope, str, Binding | None]] = []
        self._journals.append(journal)
        try:
            block()
        finally:
            self._journals.pop()
        return journal


def any_binding(bindings: Iterable[Binding | None]) -> Binding | None:
    found = [binding for binding in bindings if binding is not None]
    if not found:
        return None
    return Binding(either(*(one.value for one in found)), joined(one.write for one in found))


def _set(scope: Scope, name: str, binding: Binding | None) -> None:
    if binding is None:
        scope.names.pop(name, None)
    else:
        scope.names[name] = binding
