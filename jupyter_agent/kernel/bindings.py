"""The user's names, and putting them back. Changes made in place are not seen here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Names = dict[str, Any]

_IPYTHONS_OWN = re.compile(r"_+|_i+|_i?\d+|_[iod]h|_exit_code|__\w+__")
_UNBOUND = object()


def users_names(namespace: Mapping[str, Any], hidden: Mapping[str, Any]) -> Names:
    return {
        name: value
        for name, value in list(namespace.items())
        if isinstance(name, str)
        and hidden.get(name, _UNBOUND) is not value
        and not (name.startswith("_") and _IPYTHONS_OWN.fullmatch(name))
    }


@dataclass(frozen=True)
class Rebinding:
    """The names that some code bound or deleted, with their values before and after."""

    changes: dict[str, tuple[Any, Any]]

    @classmethod
    def between(cls, before: Names, after: Names) -> "Rebinding":
        pairs = {n: (before.get(n, _UNBOUND), after.get(n, _UNBOUND)) for n in before | after}
        return cls({name: pair for name, pair in pairs.items() if pair[0] is not pair[1]})

    @property
    def created(self) -> list[str]:
        return [name for name, (before, _) in self.changes.items() if before is _UNBOUND]

    def undo(self, namespace: Names) -> list[str]:
        """Restore the old values, and return the names left alone because they changed since."""
        left = []
        for name, (before, after) in self.changes.items():
            if namespace.get(name, _UNBOUND) is not after:
                left.append(name)
            elif before is _UNBOUND:
                del namespace[name]
            else:
                namespace[name] = before
        return left
