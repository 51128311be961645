"""What a snapshot needs to know of one kind of object."""

from collections.abc import Iterable
from operator import is_
from typing import Any


class Keeper:
    """Saves one level of an object, and puts it back in place, so that aliases follow.

    What the object holds is named by `parts`, and saved by its own keeper.
    """

    #: False for a keeper that can only notice a change.
    restores = True

    def parts(self, value: Any) -> Iterable[object]:
        return ()

    def cost(self, value: Any) -> int:
        """The bytes that `save` would take."""
        return 0

    def save(self, value: Any) -> Any:
        return None

    def is_same(self, value: Any, state: Any) -> bool:
        return True

    def has_moved(self, value: Any, state: Any) -> bool:
        """Whether it now has equal parts, but other ones, which restoring the old won't reach."""
        return False

    def restore(self, value: Any, state: Any) -> None:
        """Leaves `state` fit to be restored again."""


def identical(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))
