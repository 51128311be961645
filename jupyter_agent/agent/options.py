"""All that is decided about a run before it starts."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..base.metadata import Cell
    from ..base.settings import Settings
    from .model import ToolChoice
    from .questions import Respondent

MODES = ("analyze", "chat", "plan", "general")


@dataclass(frozen=True)
class Flags:
    """The flags of a prompt that are not settings."""

    mode: str = MODES[0]
    critic: bool = False
    skill: str = ""
    into: str = ""
    returns: str = ""


@dataclass(frozen=True, kw_only=True)
class NotebookContext:
    """The notebook that a run works in. A run outside any notebook has the defaults."""

    #: The cells above the prompt, and those of them that the model doesn't know from its history.
    above: Sequence["Cell"] = ()
    news: Sequence["Cell"] = ()
    #: The cells that the request names.
    named: Sequence["Cell"] = ()
    #: Steps to run again before the model is asked.
    replay: Sequence["Cell"] = ()
    is_writable: bool = False
    #: It is the copy of an inherited notebook, so a change to a cell needs no approval.
    is_copy: bool = False
    #: Gives the cells as they are now.
    read: Callable[[], Sequence["Cell"]] = tuple
    #: Gives a cell with its outputs and its execution count, by its id.
    read_whole: Callable[[str], "Cell | None"] = lambda cell_id: None
    #: Gives how long a source took when it last ran, if it has run in this kernel.
    seconds: Callable[[str], float | None] = lambda source: None


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """A model or a limit that is None comes from the settings."""

    settings: "Settings"
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    flags: Flags = Flags()
    model: str | None = None
    tool_choice: "ToolChoice" = "auto"
    max_steps: int | None = None
    timeout: float | None = None
    #: Answers the run's questions. Without one, whatever needs approval is refused.
    respondent: "Respondent | None" = None
    #: The files to load first.
    data: Sequence[str] = ()
    notebook: NotebookContext = NotebookContext()
