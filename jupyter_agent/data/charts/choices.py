"""What was decided from a chart's first data, and is written into its cell.

When the cell runs on newer data, the recipe is planned with these again. If that gives the table
that the cell made, the plan's insights are those of the picture.
"""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from .recipe import AGGREGATIONS, PERIODS
from .roles import Roles


@dataclass(frozen=True)
class KeyChoices:
    period: str = ""
    bin_width: float = 0
    lower: float | None = None
    upper: float | None = None
    top: int = 0
    other: str = ""


@dataclass(frozen=True)
class Choices:
    agg: str
    #: Whether a period with no rows is drawn as 0.
    fills: bool
    #: By each key's name.
    keys: dict[str, KeyChoices]

    @classmethod
    def of(cls, roles: Roles, *, fills: bool) -> "Choices":
        names = vars(KeyChoices())
        keys = {k.name: KeyChoices(**{n: getattr(k, n) for n in names}) for k in roles.keys}
        return cls(roles.agg, fills, keys)

    def to_json(self) -> dict[str, Any]:
        usual = vars(KeyChoices())
        keys = {
            name: {part: value for part, value in vars(key).items() if value != usual[part]}
            for name, key in self.keys.items()
        }
        return {"agg": self.agg, "fills": self.fills, "keys": keys}

    @classmethod
    def from_json(cls, stored: object) -> "Choices | None":
        """They come from a file and go into code, so they are checked."""
        try:
            found = TypeAdapter(cls).validate_python(stored)
        except ValidationError:
            return None
        periods = {key.period for key in found.keys.values()}
        return found if found.agg in ("", *AGGREGATIONS) and periods <= {"", *PERIODS} else None

    def apply(self, roles: Roles) -> None:
        roles.agg = self.agg
        for key in roles.keys:
            chosen = self.keys.get(key.name, KeyChoices())
            # Too many categories for a cell that keeps them all must not pass for its table.
            if chosen.top or not key.top:
                vars(key).update(vars(chosen))
