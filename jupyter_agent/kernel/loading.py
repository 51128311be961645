"""`%agent load` as a run of one step, so that every host shows and stops it as it does a prompt."""

from collections.abc import Collection, Iterator

from ..agent.base import BaseAgent
from ..agent.events import Event
from ..agent.tool import ToolContext
from ..tools.load_data import LoadDataTool
from .flags import Load


class LoadRun(BaseAgent):
    """Has no model, and no part in the conversation: later prompts learn of it from its cell."""

    name = "%agent load"

    def __init__(self, tool: LoadDataTool, load: Load) -> None:
        super().__init__()
        self._tool, self._load = tool, load
        #: The names that this command made when it last ran, and may have again.
        self.free: Collection[str] = ()

    def _steer(self, text: str) -> bool:
        return False

    def step(self) -> Iterator[Event]:
        load = self._load
        context = ToolContext(self._emit, self._interrupts, self._settings.timeout)
        self._tool.load([load.path], context, into=load.into, sheet=load.sheet, free=self.free)
        self.finish("")
        yield from ()
