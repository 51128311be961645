"""The kernel's one conversation, and the course of a `%%agent` cell.

Asking again takes the earlier run back first, so that the model starts from the same state.
The earlier run is given up only once the new one has something to show. Until then, a
failure or Stop puts the variables and the conversation back, and leaves the cells alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ..agent.base import AgentState, BaseAgent, check_prompt
from ..agent.events import Event, ModelCalled, Notice, RunFinished, StepFinished
from ..agent.recaps import without_run
from ..analysis import DataAnalysisAgent
from ..data.files.sources import find_sources
from ..errors import AgentError
from ..notebook.edits import Edit
from ..notebook.metadata import Cell, is_answered, own_marker
from ..settings import load_settings
from ..undo import summary
from ..undo.journal import Obstacles
from ..widgets.report import RunReport
from ..widgets.summary import counted
from .channel import Channel
from .flags import Load, is_load, parse_prompt
from .hosts import open_host, show_again
from .internals import Shell
from .loading import LoadRun
from .news import news_in_history, news_in_notebook
from .origin import Origin, find_origin
from .owners import Owners
from .past import Past, PastRun
from .replacing import Replacement, take_back
from .resume import names_made_in, unseen_turns
from .spending import Spending
from .unmade import UnmadeNames


class Conversation:
    def __init__(
        self, shell: Shell, channel: Channel, on_removed: Callable[[str, str], None]
    ) -> None:
        self.agent = DataAnalysisAgent()
        self.channel = channel
        self.spending = Spending()
        self._shell, self._on_removed = shell, on_removed
        self.executor = self.agent._executor
        self.past, self._owners = Past(shell, self.executor), Owners()
        self._runs: dict[str, str] = {}  # The latest run of each prompt cell.
        # The runs that the model has been told of, even if it has forgotten them since.
        self._seen: set[str] = set()
        self._resumes = True
        self._load_counts: set[int | None] = set()  # The execution counts of `%agent load`'s steps.

    def origin(self) -> Origin:
        return find_origin(self._shell, self.channel)

    def reset(self) -> None:
        self.agent.reset()
        self._resumes = False

    def edit(self, origin: Origin, edits: Sequence[Edit]) -> None:
        """Change the notebook outside a run, where its front end allows that."""
        if origin.writes_cells and edits:
            log = self.channel.open_log(origin.notebook)
            for edit in edits:
                if edit["op"] == "remove":
                    self._on_removed(edit["id"], edit["source"])
                log.add(edit)
            log.close()
            log.delivered |= origin.host == "runner"

    def announce(self) -> None:
        self.channel.set_state({"undoable": self.past.runs[-1].id if self.past.runs else ""})

    def ask(self, line: str, body: str) -> None:
        self.refuse_if_running()
        origin = self.origin()
        if origin.cell["id"]:
            # As typed: IPython strips ">>> " and the like from the body that it passes on.
            body = origin.cell["source"].lstrip().partition("\n")[2]
        prompt = parse_prompt(line, body)
        if not prompt.again and is_answered(origin.cell):
            return show_again(origin.cell)
        check_prompt(prompt.text)
        for path in prompt.data:
            find_sources(path)
        flags = origin.details.get("flags", {}) | prompt.settings
        # The model is not passed as a setting: a key belongs to the one that is configured.
        model = flags.pop("model", None)
        settings = load_settings(flags)
        cells = self.read_cells(origin)
        if not prompt.again and is_answered(origin.cell):
            return show_again(origin.cell)

        self.agent._load_settings = lambda: settings
        self.agent.model, self.agent._data = model, prompt.data
        self._answer(self.agent, prompt.text, origin, cells)

    def load(self, load: Load) -> None:
        self.refuse_if_running()
        origin = self.origin()
        if origin.cell["id"] and not is_load(origin.cell["source"]):
            # Marking or rewriting this cell would take its other code with it.
            origin = replace(origin, host="batch", cell=origin.cell | {"id": "", "metadata": {}})
        cells = None if is_answered(origin.cell) else self.read_cells(origin)
        if is_answered(origin.cell):
            return print("Already done. To read the file again, run the cell that this wrote.")
        find_sources(load.path, load.sheet)
        run = LoadRun(self.agent._loader, load)
        run._load_settings = lambda: load_settings(
            origin.details.get("flags", {}) | {"model": None}
        )
        self._answer(run, load.path, origin, cells)

    def refuse_if_running(self) -> None:
        if self.agent.state is AgentState.RUNNING:
            raise AgentError("The agent is already running, and can't be asked from its own step.")

    def read_cells(self, origin: Origin) -> list[Cell] | None:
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
        agent, executor, is_command = self.agent, self.executor, worker is not self.agent
        above, below = _around(origin.cell["id"], cells or [])
        resumed = [] if is_command else self._resume(above)
        messages, in_notebook = list(agent.memory.messages), own_marker(origin.cell).get("run")
        earlier = {*filter(None, [self._runs.get(origin.cell["id"]), in_notebook])}
        for run_id in earlier:
            agent.memory.messages = without_run(agent.memory.messages, run_id)
        replacement = take_back(earlier, origin, above, below, self.past, executor.namespace)
        if isinstance(worker, LoadRun):
            worker.free = names_made_in(replacement.cells)
        if cells is None:
            inputs = self._shell.history_manager.input_hist_raw
            agent._cells = news_in_history(inputs[:-1], executor.counts, self._load_counts)
        else:
            agent._cells = news_in_notebook(above, self._seen)

        spent = self.spending.read(origin.notebook, cells or [origin.cell])
        report = RunReport(notices=resumed + replacement.notices, spent_before=spent)
        unmade = UnmadeNames(None if cells is None else above, executor.variables())
        host = open_host(origin, above, self.channel, report, worker, self._on_removed)
        agent._respondent = host.respondent
        run = PastRun(origin.notebook, origin.cell["id"])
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
            run.hear(event)
            host.hear(event)

        try:
            with executor.recording(run.journal):
                worker.run(text, on_event=hear)
        finally:
            ending = report.ending or RunFinished(stop_reason="error", error="The run broke off.")
            if committed:
                self._keep(run, replacement, report, above)
            else:
                run.journal.undo(executor.namespace, Obstacles())
                executor.void_counts |= run.counts
                if replacement.undone:
                    replacement.undone.redo()
            if not committed and (in_notebook or replacement.run):
                agent.memory.messages = messages
            elif origin.cell["id"]:
                self._runs[origin.cell["id"]] = ending.run
            if not is_command:
                self._seen.add(ending.run)
            host.close(ending, self.spending.add(origin.notebook, origin.cell["id"], report.usage))
        return ending

    def _keep(
        self, run: PastRun, replacement: Replacement, report: RunReport, above: list[Cell]
    ) -> None:
        if replacement.run:
            self.past.drop(replacement.run, undone=replacement.undone is not None)
        self.past.add(run)
        report.variables = summary.variables_line(run.journal)
        report.warnings += summary.warnings(run.journal, partial(self._owners.is_users, above))
        self._owners.note(run.journal)
        self.announce()

    def _resume(self, above: list[Cell]) -> list[str]:
        """Take up the runs above that were made by an earlier kernel. Returns what to say of it."""
        standing = [cell for cell in above if not own_marker(cell).get("undone")]
        turns = unseen_turns(standing, self._seen) if self._resumes else []
        self.agent.memory.messages += turns
        runs = {message.run for message in turns}
        self._seen |= runs
        if runs:
            self.agent._names_before_restart = names_made_in(above)
        return [f"Going on from the {counted(len(runs), 'prompt')} above."] if runs else []


def _around(cell_id: str, cells: list[Cell]) -> tuple[list[Cell], list[Cell]]:
    index = next((i for i, cell in enumerate(cells) if cell["id"] == cell_id), len(cells))
    return cells[:index], cells[index + 1 :]
