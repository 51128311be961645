"""A step in two halves."""

from abc import abstractmethod
from collections.abc import Generator, Iterator

from .base import BaseAgent
from .events import Event


class ReActAgent(BaseAgent):
    """Thinks, then acts on what it thought."""

    @abstractmethod
    def think(self) -> Generator[Event, None, bool]:
        """Decide what to do, and return whether there is anything to act on."""

    @abstractmethod
    def act(self) -> Iterator[Event]:
        """Do what `think` decided."""

    def step(self) -> Iterator[Event]:
        if (yield from self.think()):
            yield from self.act()
