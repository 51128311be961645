"""The guard, given the kernel's variables."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from ..agent.approvals import Watch
from ..agent.effects import Effect
from ..guard import Guard


class KernelGuard:
    """Serves one run."""

    def __init__(self, variables: Callable[[], Mapping[str, Any]]) -> None:
        self._variables, self._guard = variables, Guard()

    def foresee(self, code: str) -> list[Effect]:
        return self._guard.foresee(code, self._variables())

    def watch(
        self, code: str, permit: Callable[[Effect], bool], allowed: Sequence[Effect]
    ) -> AbstractContextManager[Watch]:
        return self._guard.watch(code, self._variables(), permit, allowed)
