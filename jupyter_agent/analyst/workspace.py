"""What the analyst keeps between runs: the kernel, the built-in tools and the features' kits."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field, replace

from ..agent.messages import Memory
from ..safety.privacy.screen import Privacy
from .briefing import Briefer
from .kernel.executor import ShellExecutor
from .kit import Kit
from .steps import Steps
from .tools.arranging import DeleteCellTool, InsertCellTool, MoveCellTool
from .tools.ask_user import AskUserTool
from .tools.cells import EditCellTool, ReadCellTool, RunCellsTool, WhyTool
from .tools.chart import ChartTool
from .tools.inherited import InheritedNotebook
from .tools.inspect import InspectTool
from .tools.load_data import LoadDataTool
from .tools.more_tools import MoreTools
from .tools.python import PythonTool

KitMaker = Callable[["Workspace"], Kit]


@dataclass
class Workspace:
    executor: ShellExecutor
    steps: Steps
    privacy: Privacy
    briefer: Briefer = field(default_factory=Briefer)
    more_tools: MoreTools = field(default_factory=MoreTools)
    kits: list[Kit] = field(default_factory=list)
    #: The kits of the general mode are made at its first run, so other modes don't import them.
    general_makers: Sequence[KitMaker] = ()
    general_kits: list[Kit] = field(default_factory=list)
    #: The variables that the cells above made in an earlier kernel.
    names_before_restart: Sequence[str] = ()

    def __post_init__(self) -> None:
        executor, steps, privacy = self.executor, self.steps, self.privacy
        self.chart = ChartTool(executor)
        self.loader = LoadDataTool(executor, executor.variables)
        #: The built-in tools, in the order in which a request lists them.
        self.tools = [
            PythonTool(steps),
            self.chart,
            self.loader,
            self.more_tools,
            InspectTool(executor.variables, lambda: privacy.screen),
            AskUserTool(),
            ReadCellTool(privacy.cells),
            EditCellTool(steps, lambda: bool(privacy.screen)),
            InsertCellTool(steps),
            MoveCellTool(),
            DeleteCellTool(),
            RunCellsTool(steps),
            WhyTool(),
        ]

    @classmethod
    def create(cls, makers: Sequence[KitMaker], general_makers: Sequence[KitMaker]) -> "Workspace":
        executor = ShellExecutor()
        made = cls(executor, Steps(executor), Privacy(executor), general_makers=general_makers)
        made.kits = [InheritedNotebook(), *(make(made) for make in makers)]
        return made

    def kits_for(self, mode: str) -> list[Kit]:
        if mode != "general":
            return self.kits
        self.general_kits = self.general_kits or [make(self) for make in self.general_makers]
        return self.kits + self.general_kits

    def for_preview(self) -> "Workspace":
        """One that gives the same request as this one, and that a run can change freely."""
        return replace(
            self,
            privacy=self.privacy.copy(),
            briefer=copy(self.briefer),
            more_tools=copy(self.more_tools),
            kits=[kit.for_preview() for kit in self.kits],
            general_kits=[kit.for_preview() for kit in self.general_kits],
        )

    def for_sub_agent(self, memory: Memory, mode: str) -> "Workspace":
        """One on the same kernel. `mode` is that of the parent's run."""
        kits = [own for kit in self.kits_for(mode) if (own := kit.for_sub_agent())]
        return Workspace(self.executor, self.steps, self.privacy.for_sub_agent(memory), kits=kits)

    def close(self) -> None:
        """Close each kit, even if another fails. They may be used again afterwards."""
        self.names_before_restart = ()
        self.briefer.has_saved_results = False
        with ExitStack() as closings:
            for kit in self.kits + self.general_kits:
                closings.callback(kit.close)
