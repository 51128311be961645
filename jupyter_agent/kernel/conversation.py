"""The kernel's one conversation, and the course of a `%%agent` cell.

Asking again takes the earlier run back first, so that the model starts from the same state.
The earlier run is given up only once the new one has something to show. Until then, a
failure or Stop puts the variables and the conversation back, and leaves the cells alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..agent.base import AgentState, BaseAgent, check_prompt
from ..agent.events import Event, ModelCalled, Notice, RunFinished, StepFinished
from ..agent.recaps import without_run
from ..analysis import DataAnalysisAgent
from ..data.files.sources import find_sources
from ..errors import AgentError
from ..notebook.metadata import Cell, is_answered, is_edited, own_marker
from ..notebook.protocol import runners_flags
from ..privacy.level import Level
from ..settings import load_settings
from ..widgets.report import RunReport
from ..widgets.summary import counted
from .bindings import Rebinding
from .channel import Channel
from .flags import Load, is_load, parse_prompt
from .hosts import open_host, show_again
from .internals import Shell
from .loading import LoadRun
from .names import changed_in_place
from .news import news_in_history, news_in_notebook
from .origin import Origin, find_origin
from .resume import names_made_in, unseen_turns
from .spending import Spending
from .unmade import UnmadeNames


@dataclass
class Replacement:
    """What a new run replaces."""

    cells: list[Cell] = field(default_factory=list)
    stale_answers: list[Cell] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


class Conversation:
    def __init__(
        self, shell: Shell, channel: Channel, on_removed: Callable[[str, str], None]
    ) -> None:
        self.agent = DataAnalysisAgent()
        self.channel = channel
        self.spending = Spending()
        self.privacy = Level()
        self._level_notices: list[str] = []
        self._shell, self._on_removed = shell, on_removed
        self._executor = self.agent._executor
        self._runs: dict[str, str] = {}  # The latest run of each prompt cell.
        # The runs that the model has been told of, even if it has forgotten them since.
        self._seen: set[str] = set()
        self._resumes = True
        self._load_counts: set[int | None] = set()  # The execution counts of `%agent load`'s steps.
        # Only the last run can be undone, so only its old values are kept alive.
        self._last: tuple[str, Rebinding] | None = None

    def origin(self) -> Origin:
        return find_origin(self._shell, self.channel)

    def reset(self) -> None:
        self.agent.reset()
        self._resumes = False

    def ask(self, line: str, body: str) -> None:
        self._refuse_if_running()
        origin = self.origin()
        if origin.cell["id"]:
            # As typed: IPython strips ">>> " and the like from the body that it passes on.
            body = origin.cell["source"].lstrip().partition("\n")[2]
        prompt = parse_prompt(line, body)
        if not prompt.again and is_answered(origin.cell):
            self.privacy.hear([origin.cell])
            return show_again(origin.cell)
        check_prompt(prompt.text)
        for path in prompt.data:
            find_sources(path)
        flags = runners_flags() | prompt.settings
        # The model is not passed as a setting: a key belongs to the one that is configured.
        model = flags.pop("model", None)
        cells = self._read_cells(origin)
        if not prompt.again and is_answered(origin.cell):
            return show_again(origin.cell)

        self.privacy.hear_notebook(cells or [origin.cell], origin.cell["id"])
        settings, self._level_notices = self.privacy.settings(flags)
        self.agent._load_settings = lambda: settings
        self.agent.model, self.agent._data = model, prompt.data
        self._answer(self.agent, prompt.text, origin, cells)

    def load(self, load: Load) -> None:
        self._refuse_if_running()
        origin = self.origin()
        if origin.cell["id"] and not is_load(origin.cell["source"]):
            # Marking or rewriting this cell would take its other code with it.
            origin = replace(origin, host="batch", cell=origin.cell | {"id": "", "metadata": {}})
        cells = None if is_answered(origin.cell) else self._read_cells(origin)
        if is_answered(origin.cell):
            return print("Already done. To read the file again, run the cell that this wrote.")
        find_sources(load.path, load.sheet)
        run = LoadRun(self.agent._loader, load)
        run._load_settings = lambda: load_settings(runners_flags() | {"model": None})
        self._answer(run, load.path, origin, cells)

    def _refuse_if_running(self) -> None:
        if self.agent.state is AgentState.RUNNING:
            raise AgentError("The agent is already running, and can't be asked from its own step.")

    def _read_cells(self, origin: Origin) -> list[Cell] | None:
        try:
            cells = origin.read_cells(self.channel)
        except KeyboardInterrupt:
            raise AgentError("Stopped.") from None
        for cell in cells or ():
            # The request's own metadata is old if it was queued while this prompt still ran.
            if cell["id"] == origin.cell["id"]:
                origin.cell["metadata"] = cell["metadata"]
        return cells

    def _answer(
        self, worker: BaseAgent, text: str, origin: Origin, cells: list[Cell] | None
    ) -> None:
        with worker._interrupts.listening():
            ending = self._run(worker, text, origin, cells)
        if not ending.answered:
            raise AgentError(ending.error) from None

    def _run(
        self, worker: BaseAgent, text: str, origin: Origin, cells: list[Cell] | None
    ) -> RunFinished:
        """`worker` is the agent, or a command that runs in its place."""
        agent, executor, is_command = self.agent, self._executor, worker is not self.agent
        above, below = _around(origin.cell["id"], cells or [])
        resumed = [] if is_command else self._resume(above)
        messages, at_first = list(agent.memory.messages), executor.bindings()
        old_run = own_marker(origin.cell).get("run")
        replacement = self._take_back(origin, above, below)
        took_back = messages != agent.memory.messages
        if isinstance(worker, LoadRun):
            worker.free = names_made_in(replacement.cells)
        before = executor.bindings()
        agent._cells = self._news(None if cells is None else above, set())

        spent = self.spending.read(origin.notebook, cells or [origin.cell])
        report = RunReport(notices=resumed + replacement.notices, spent_before=spent)
        if not is_command:
            report.privacy = agent._load_settings().privacy
            report.notices += self._level_notices
        unmade = UnmadeNames(None if cells is None else above, executor.variables())
        host = open_host(origin, above, self.channel, report, worker.stop, self._on_removed)
        agent.confirm = host.confirm
        asked_model = committed = False

        def hear(event: Event) -> None:
            nonlocal asked_model, committed
            asked_model |= isinstance(event, ModelCalled)
            has_result = (isinstance(event, StepFinished) and event.kept and asked_model) or (
                isinstance(event, RunFinished) and event.answered
            )
            if has_result and not committed:
                committed = True
                host.writer.commit(event.run, replacement.cells, replacement.stale_answers)
            if is_command and isinstance(event, StepFinished) and event.kept:
                self._load_counts.add(event.execution_count)
            for warning in unmade.warnings(event):
                host.hear(Notice(text=warning))
            host.hear(event)

        try:
            worker.run(text, on_event=hear)
        finally:
            ending = report.ending or RunFinished(stop_reason="error", error="The run broke off.")
            if committed:
                self._last = ending.run, Rebinding.between(before, executor.bindings())
            else:
                Rebinding.between(at_first, executor.bindings()).undo(executor.namespace)
            if took_back and not committed and (old_run or self._is_last(origin)):
                agent.memory.messages = messages
            elif origin.cell["id"]:
                self._runs[origin.cell["id"]] = ending.run
            if not is_command:
                self._seen.add(ending.run)
            host.close(ending, self.spending.add(origin.notebook, origin.cell["id"], report.usage))
        return ending

    def _news(self, above: list[Cell] | None, also_seen: set[str]) -> list[Cell]:
        if above is None:
            inputs = self._executor.inputs()[:-1]
            return news_in_history(inputs, self._executor.counts, self._load_counts)
        return news_in_notebook(above, self._seen | also_seen)

    def _resume(self, above: list[Cell]) -> list[str]:
        """Take up the runs above that were made by an earlier kernel. Returns what to say of it."""
        turns = unseen_turns(above, self._seen) if self._resumes else []
        self.agent.memory.messages += turns
        runs = {message.run for message in turns}
        self._seen |= runs
        if runs:
            self.agent._names_before_restart = names_made_in(above)
        return [f"Going on from the {counted(len(runs), 'prompt')} above."] if runs else []

    def _is_last(self, origin: Origin) -> bool:
        return self._last is not None and self._last[0] == self._runs.get(origin.cell["id"])

    def _take_back(self, origin: Origin, above: list[Cell], below: list[Cell]) -> Replacement:
        """Undo this prompt's earlier run, as far as later work allows."""
        memory, replacement = self.agent.memory, Replacement()
        in_kernel = self._runs.get(origin.cell["id"])
        in_notebook = own_marker(origin.cell).get("run")
        for run in filter(None, {in_kernel, in_notebook}):
            memory.messages = without_run(memory.messages, run)
        if self._last and self._last[0] in (in_kernel, in_notebook):
            if left := self._last[1].undo(self._executor.namespace):
                replacement.notices.append(
                    f"Changed since the earlier run, and so not taken back: {', '.join(left)}."
                )
        elif in_notebook:
            replacement.stale_answers = [
                cell
                for cell in below
                if own_marker(cell).get("role") == "answer"
                and own_marker(cell).get("run") != in_notebook
            ]
            if replacement.stale_answers:
                replacement.notices.append(
                    "Later prompts may build on the earlier run, so its variables were not "
                    "taken back, and the answers below are marked as stale."
                )
        # By prompt too: a run whose kernel died in its first step has left no mark on the prompt.
        written = [
            cell
            for cell in above + below
            if (marker := own_marker(cell))
            and (marker["run"] == in_notebook or marker.get("prompt") == origin.cell["id"])
        ]
        replacement.cells = [cell for cell in written if not is_edited(cell)]
        if len(written) > len(replacement.cells):
            replacement.notices.append("Cells of the earlier run that you edited were kept.")
        steps = (cell["source"] for cell in written if own_marker(cell)["run"] == in_kernel)
        changed = {name for code in steps for name in changed_in_place(code)}
        if changed := changed & self._executor.variables().keys():
            replacement.notices.append(
                f"The earlier run changed {', '.join(sorted(changed))} in place, and that was "
                "not taken back."
            )
        if in_notebook and not origin.writes_cells:
            replacement.notices.append(
                "Without the JupyterLab extension, the earlier run's cells and this cell's "
                "skip-execution tag stay. Delete them by hand."
            )
        return replacement


def _around(cell_id: str, cells: list[Cell]) -> tuple[list[Cell], list[Cell]]:
    index = next((i for i, cell in enumerate(cells) if cell["id"] == cell_id), len(cells))
    return cells[:index], cells[index + 1 :]
