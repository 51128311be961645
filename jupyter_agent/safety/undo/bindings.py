"""The user's names, and putting them back. Changes made in place are not seen here."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

Names = dict[str, Any]

_IPYTHONS_OWN = re.compile(r"_+|_i+|_i?\d+|_[iod]h|_exit_code|__\w+__")
UNBOUND = object()


def users_names(namespace: Mapping[str, Any], hidden: Mapping[str, Any]) -> Names:
    return {
        name: value
        for name, value in dict(namespace).items()
        if isinstance(name, str)
        and hidden.get(name, UNBOUND) is not value
        and not (name.startswith("_") and _IPYTHONS_OWN.fullmatch(name))
    }


@dataclass(frozen=True)
class Rebinding:
    """The names that some code bound or deleted, with their values before and after."""

    changes: dict[str, tuple[Any, Any]]

    @classmethod
    def between(cls, before: Names, after: Names) -> "Rebinding":
        pairs = {n: (before.get(n, UNBOUND), after.get(n, UNBOUND)) for n in before | after}
        return cls({name: pair for name, pair in pairs.items() if pair[0] is not pair[1]})

    @property
    def created(self) -> list[str]:
        return [name for name, (before, _) in self.changes.items() if before is UNBOUND]

    def then(self, later: "Rebinding") -> "Rebinding":
        pairs = self.changes | {
            name: (self.changes.get(name, pair)[0], pair[1]) for name, pair in later.changes.items()
        }
        return Rebinding({name: pair for name, pair in pairs.items() if pair[0] is not pair[1]})

    def without(self, names: Container[str]) -> "Rebinding":
        return Rebinding({name: pair for name, pair in self.changes.items() if name not in names})

    def reversed(self) -> "Rebinding":
        return Rebinding({name: (after, before) for name, (before, after) in self.changes.items()})

    def rebound_since(self, namespace: Names) -> set[str]:
        pairs = self.changes.items()
        return {name for name, (_, after) in pairs if namespace.get(name, UNBOUND) is not after}

    def undo(self, namespace: Names) -> None:
        for name, (before, _) in self.changes.items():
            if before is UNBOUND:
                namespace.pop(name, None)
            else:
                namespace[name] = before
