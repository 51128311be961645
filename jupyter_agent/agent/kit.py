"""A kit adds a feature to the loop: its tools, its news, and what must be closed after it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..settings import Settings
from .messages import Briefing, Memory, ToolCall
from .tool import Tool, ToolContext


@dataclass(frozen=True)
class Options:
    """What a prompt's flags ask of one run."""

    mode: str = "analyze"
    critic: bool = False
    skill: str = ""
    into: str = ""
    returns: str = ""


@dataclass(frozen=True)
class Run:
    """What a kit is told of the run that begins."""

    prompt: str
    options: Options
    settings: Settings
    memory: Memory
    context: ToolContext
    #: The model takes only short prompts, and calls no tool of its own accord.
    is_small: bool


class Kit:
    """It lives as long as its agent. Each method has a default that does nothing."""

    def begin(self, run: Run) -> Iterable[Tool]:
        """The tools for this run. It is called for every prompt, so it must be quick."""
        return ()

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        """What the model should hear with the request or a result, and has not `known`."""
        return Briefing()

    def next_call(self) -> ToolCall | None:
        """A call to make in place of asking the model. It counts as no step."""
        return None

    def end(self, *, stopped: bool) -> None:
        """The run is over. After Stop, nothing that it started may go on."""

    def close(self) -> None:
        """The agent is reset. The kit may be used again afterwards."""
