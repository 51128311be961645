"""The objects that some variables lead to."""

import builtins
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from types import FunctionType
from typing import Any

from .frames import Depth
from .keeper import Keeper
from .kinds import CODE, keepers_of, keepers_of_code
from .plain import Batch, Batches
from .reading import globals_of

MIN_BATCH = 200


class Walk:
    """Visits each object once, however many variables lead to it."""

    def __init__(self, variables: Mapping[str, Any], depth: Depth = "columns") -> None:
        self.seen: dict[int, object] = {}
        #: The variables that the functions met so far read.
        self.globals: list[str] = []
        self._variables, self._depth = variables, depth
        self._keepers: dict[type, tuple[Keeper, ...]] = {Batch: (Batches(),)}

    def variables(self, names: Iterable[str]) -> Iterator[tuple[str, object]]:
        """These, and then those that functions turn out to use."""
        self.globals += names
        for name in self.globals:  # It grows.
            yield name, self._variables[name]

    def objects(self, root: object) -> Iterator[tuple[Any, Keeper]]:
        pending = [root]
        while pending:
            value = pending.pop()
            if id(value) in self.seen or _is_namespace(value):
                continue
            self.seen[id(value)] = value
            is_code = issubclass(type(value), CODE)
            keepers = keepers_of_code(value) if is_code else self.keepers(type(value))
            if keepers and type(value) is FunctionType:
                used = dict.fromkeys(globals_of(value.__code__, self._variables))
                self.globals += [name for name in used if name not in self.globals]
            for keeper in keepers:
                yield value, keeper
                parts = list(keeper.parts(value))
                # A million numbers are passed over without a look at each.
                kinds = {k for k in set(map(type, parts)) if issubclass(k, CODE) or self.keepers(k)}
                if len(parts) >= MIN_BATCH:
                    pending += (self._batch(kind, parts) for kind in kinds & {dict, list})
                    kinds -= {dict, list}
                pending += [part for part in parts if type(part) in kinds] if kinds else ()

    def _batch(self, kind: type, parts: list[Any]) -> Batch:
        unseen = {
            id(part): part for part in parts if type(part) is kind and id(part) not in self.seen
        }
        members = [part for part in unseen.values() if not _is_namespace(part)]
        self.seen |= unseen
        return Batch(kind, members)

    def visit(self, roots: Iterable[object], limit: int) -> None:
        """Only fills `seen`, with up to `limit` objects for each root."""
        for root in roots:
            with suppress(Exception):
                for _ in islice(self.objects(root), limit):
                    pass

    def keepers(self, kind: type) -> tuple[Keeper, ...]:
        if kind not in self._keepers:
            self._keepers[kind] = keepers_of(kind, self._depth)
        return self._keepers[kind]


def _is_namespace(value: object) -> bool:
    # Each module holds the built-in names, which lead to the shell.
    return type(value) is dict and ("__builtins__" in value or value is vars(builtins))
