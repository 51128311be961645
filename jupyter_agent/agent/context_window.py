"""How much a model can hold, and when the history must give way."""

from dataclasses import dataclass

from .compaction import Sizes

UNKNOWN_WINDOW = 128_000
SMALLEST_WINDOW = 2000
# Shares of the window. The rest is for the reply. Compacting well below the limit lets many
# requests in a row share their beginning, and so the provider's cache.
LIMIT, CROWDED, TARGET, SUMMARY = 0.8, 0.6, 0.45, 0.15
MAX_DENSITY = 3.0


@dataclass
class ContextWindow:
    """Sizes are tokens as `model.py` guesses them."""

    #: The window that the model states, if it does.
    _stated: int | None = None
    #: Real tokens to a guessed one, as last reported. Echoed reasoning is among them.
    _density: float = 1.0
    _refused: int | None = None

    @property
    def size(self) -> int:
        window = int((self._stated or UNKNOWN_WINDOW) / self._density)
        return min(window, self._refused or window)

    def state(self, window: int | None) -> None:
        if window != self._stated:
            self._stated, self._refused = window, None

    def measure(self, guessed: int, reported: int) -> None:
        self._density = min(max(reported / guessed, 1), MAX_DENSITY)

    def refused(self, size: int) -> None:
        self._refused = max(size, SMALLEST_WINDOW)

    def is_crowded(self, size: int) -> bool:
        return size > CROWDED * self.size

    def is_full(self, size: int) -> bool:
        return size > LIMIT * self.size

    def sizes(self, fixed: int, *, within: int | None = None) -> Sizes:
        """For the history, beside `fixed` tokens of system prompt and tools."""
        window = min(self.size, within or self.size)
        target, limit = (int(share * window) - fixed for share in (TARGET, LIMIT))
        return Sizes(target, limit, summary=int(SUMMARY * max(window, SMALLEST_WINDOW)))
