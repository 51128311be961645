"""One prompt or command in a notebook, from taking its earlier run back to its last edit.

The earlier run is given up only once the new one has something to show. For Ask again and Refresh,
that is an answer. Until then, a failure or Stop puts the variables, the files and the conversation
back, and leaves the cells alone.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from ...agent import events
from ...agent.actions import UndoneActions
from ...agent.base import BaseAgent
from ...agent.cell_changes import CellChange
from ...agent.cell_edits import Edit, Update
from ...agent.cells import cells_of
from ...agent.events import Event
from ...agent.interrupts import Interrupts
from ...agent.options import RunOptions
from ...agent.recaps import without_run
from ...agent.tool import ToolContext
from ...analyst.tools.load_data import LoadDataTool
from ...base.errors import AgentError
from ...base.metadata import RAISES_TAG, SKIP_TAG, Cell, is_answered, is_edited, own_marker
from ...base.text import counted
from ...safety.undo import summary
from ...safety.undo.journal import Obstacles
from ..widgets.report import RunReport
from .flags import Load
from .hosts import open_host
from .live_outline import LiveOutline
from .origin import Origin
from .owners import UnmadeNames
from .past import PastRun
from .replacing import (
    Replacement,
    cells_written_by,
    code_in,
    layout_for_new_run,
    layout_for_refresh,
)
from .resume import has_saved_results, names_made_in

if TYPE_CHECKING:
    from .conversation import Conversation

_BY_HAND = (
    "Without the JupyterLab extension, the earlier run's cells and this cell's "
    "skip-execution tag stay. Delete them by hand."
)
_EDITED_CELLS_KEPT = (
    "Cells of the earlier run that you edited were kept, with those that they need."
)
_STALE_BELOW = (
    "Later prompts may build on the earlier run, so the answers below are marked as stale."
)


class LoadAgent(BaseAgent):
    """`%agent load` as a run of one step, so that every host shows and stops it like a prompt.

    It has no model, and no part in the conversation: later prompts learn of it from its cell.
    """

    name = "%agent load"

    def __init__(self, tool: LoadDataTool, load: Load) -> None:
        super().__init__()
        self._tool = tool
        self._load = load
        #: The names that this command made when it last ran, and may have again.
        self.free: Collection[str] = ()

    def steer(self, text: str) -> bool:
        return False

    def step(self) -> Iterator[Event]:
        load = self._load
        assert self._run
        context = ToolContext(self._run.emit, self._run.interrupts, self._run.timeout)
        self._tool.load([load.path], context, into=load.into, sheet=load.sheet, free=self.free)
        self.finish("")
        yield from ()


@dataclass(frozen=True)
class RunRequest:
    text: str
    options: RunOptions
    origin: Origin
    #: None where the notebook can't be read.
    cells: list[Cell] | None
    refreshes: bool = False
    #: The remarks of the earlier run, which this run gets from its start.
    remarks: Sequence[str] = ()
    notices: Sequence[str] = ()
    #: The run keeps this up to date.
    outline: LiveOutline = field(default_factory=lambda: LiveOutline([]))


def run_prompt(conversation: "Conversation", worker: BaseAgent, request: RunRequest) -> None:
    """`worker` is the agent, or a command that runs in its place."""
    with (interrupts := Interrupts()).listening():
        ending = PromptRun(conversation, worker, request, interrupts).run()
    if not ending.answered:
        raise AgentError(ending.error) from None


class PromptRun:
    """Creating one opens its view, and only `run` closes that."""

    def __init__(
        self,
        conversation: "Conversation",
        worker: BaseAgent,
        request: RunRequest,
        interrupts: Interrupts,
    ) -> None:
        origin, cells, settings = request.origin, request.cells, request.options.settings
        self._conversation = conversation
        self._worker = worker
        self._request = request
        self._interrupts = interrupts
        self._prompt = origin.cell
        self._is_command = worker is not conversation.agent
        self._has_answer = is_answered(origin.cell)
        self._has_called_model = self._is_committed = False
        self._above = around(origin.cell["id"], cells or [])[0]
        self._events: list[Event] = []
        self._stale_answers: list[Cell] = []
        #: The earlier run whose plan this run continues.
        self._continues = ""
        self._record = PastRun(origin.notebook, origin.cell["id"])
        self.report = RunReport(
            notices=list(request.notices),
            privacy="" if self._is_command else settings.privacy,
            spent_before=conversation.spending.read(origin.notebook, cells or [origin.cell]),
            keeps_notices=self._is_command,
        )
        if not self._is_command:
            self._resume()
        self._messages_before = list(conversation.agent.memory.messages)
        self._replayer = conversation.replayer(settings, interrupts, self._on_replay_event)
        self._replacement = self._plan_replacement()
        self._host = open_host(
            origin,
            cells or [],
            self._replacement.layout,
            conversation.channel,
            self.report,
            interrupts.stop,
            worker.steer,
            conversation.on_removed,
        )
        self._replayer.dialogue.respondent = self._host.respondent

    def run(self) -> events.RunFinished:
        conversation, origin, report = self._conversation, self._request.origin, self.report
        try:
            self._work()
        except AgentError as error:
            stopped = self._interrupts.stopped
            report.ending = events.RunFinished(
                stop_reason="stopped" if stopped else "error", error=str(error)
            )
        finally:
            broke_off = events.RunFinished(stop_reason="error", error="The run broke off.")
            ending = report.ending or broke_off
            self._keep_or_roll_back()
            spent = conversation.spending.add(origin.notebook, origin.cell["id"], report.usage)
            self._host.close(ending, spent)
            continued = _marked_continued(self._continues, self._request.cells or ())
            conversation.edit(origin, list(continued))
        return ending

    def _work(self) -> None:
        conversation, replacement = self._conversation, self._replacement
        executor = conversation.executor
        replacement.take_back()
        replacement.rebuild(self._replayer)
        self._pass_on_notices()
        above = None if self._request.cells is None else self._above
        notebook = replace(
            self._request.options.notebook,
            above=self._above,
            news=conversation.news(above, set()),
            replay=list(replacement.layout.repeated),
        )
        respondent = self._host.respondent or self._request.options.respondent
        options = replace(self._request.options, notebook=notebook, respondent=respondent)
        if self._request.refreshes:  # Its steps stay, and carry the earlier run's id.
            options = replace(options, id=own_marker(self._prompt)["run"])
        on_event = partial(self._on_event, UnmadeNames(above, executor.variables()))
        with executor.recording(self._record.journal):
            self._worker.run_with(options, self._request.text, self._interrupts, on_event=on_event)

    def _resume(self) -> None:
        conversation = self._conversation
        turns = conversation.earlier_turns(self._above)
        conversation.agent.memory.messages += turns
        if runs := {message.run for message in turns}:
            conversation.seen |= runs
            workspace = conversation.agent.workspace
            workspace.names_before_restart = names_made_in(self._above)
            workspace.briefer.has_saved_results |= has_saved_results(self._above, runs)
            self.report.notices.insert(
                0, f"Going on from the {counted(len(runs), 'prompt')} above."
            )

    def _plan_replacement(self) -> Replacement:
        """Only decides, and changes no variable."""
        conversation, origin = self._conversation, self._request.origin
        cells = self._request.cells or []
        agent, past = conversation.agent, conversation.past
        marker = own_marker(origin.cell)
        earlier = {*filter(None, [conversation.runs.get(origin.cell["id"]), marker.get("run")])}
        written = cells_written_by(earlier, origin.cell["id"], cells)
        run = past.find(earlier)
        for run_id in earlier:
            agent.memory.messages = without_run(agent.memory.messages, run_id)
        if self._request.refreshes:
            return Replacement(layout_for_refresh(cells, written), run, past, conversation.executor)
        layout = layout_for_new_run(cells, len(self._above) + 1, written)
        runs_code = not self._is_command and self._request.options.tool_choice != "none"
        layout.is_asked_anew = bool(marker and cells) and runs_code
        self._above = [cell for cell in layout.above if cell["id"] != origin.cell["id"]]
        if marker and not marker.get("undone") and not (run and run is past.runs[-1]):
            answers = (cell for cell in layout.below if own_marker(cell).get("role") == "answer")
            self._stale_answers = [c for c in answers if own_marker(c)["run"] not in earlier]
        if self._stale_answers:
            self.report.notices.append(_STALE_BELOW)
        if len(written) > len(layout.removed):
            self.report.notices.append(_EDITED_CELLS_KEPT)
        if marker and not origin.writes_cells:
            self.report.notices.append(_BY_HAND)
        if isinstance(self._worker, LoadAgent):
            self._worker.free = names_made_in(layout.removed)
        return Replacement(layout, run, past, conversation.executor)

    def _pass_on_notices(self) -> None:
        replacement = self._replacement
        for text in replacement.notices:
            self._host.handle(events.Notice(text=text))
        self.report.warnings += replacement.warnings
        replacement.notices, replacement.warnings = [], []

    def _on_replay_event(self, event: Event) -> None:
        """Cells that run again aren't steps of this run, so the report doesn't count them."""
        if isinstance(event, events.StepStarted | events.StepOutput | events.StepFinished):
            self._host.writer.handle(event)
        else:
            self._host.handle(event)

    def _on_event(self, unmade: UnmadeNames, event: Event) -> None:
        self._events.append(event)
        if isinstance(event, events.PlanChanged):
            self._continues = event.continues
        self._has_called_model |= isinstance(event, events.ModelCalled)
        if not self._is_committed and self._is_result(event):
            self._is_committed = True
            self._host.writer.commit(event.run, self._stale_answers)
        for warning in unmade.warnings(event):
            self._host.handle(events.Notice(text=warning))
        self._record.handle(event)
        self._request.outline.handle(event)
        self._host.handle(event)
        if isinstance(event, events.RunStarted):
            for text in self._request.remarks:
                self._worker.steer(text)

    def _is_result(self, event: Event) -> bool:
        if isinstance(event, events.StepFinished) and event.kept and self._has_called_model:
            # What a step did outside the kernel needs its cell, whatever happens next.
            return not self._has_answer or bool(event.effects)
        if isinstance(event, events.Steered):
            # The user's words outlast a Stop, unless an earlier run would have to go for them.
            return not own_marker(self._prompt) and not self._replacement.layout.removed
        is_answer = isinstance(event, events.RunFinished) and event.answered
        return is_answer or isinstance(event, CellChange)

    def _keep_or_roll_back(self) -> None:
        conversation, run, cell = self._conversation, self._record, self._prompt
        if self._is_committed:
            self._keep()
        else:
            self._roll_back()
        if not self._is_committed and (own_marker(cell) or self._replacement.run):
            conversation.agent.memory.messages = self._messages_before
        elif cell["id"]:
            conversation.runs[cell["id"]] = run.id
        if self._is_command:
            conversation.load_counts |= run.counts
        else:
            conversation.seen.add(run.id)

    def _keep(self) -> None:
        conversation, run, replacement = self._conversation, self._record, self._replacement
        earlier, journal = replacement.run, run.journal
        if earlier and not self._request.refreshes:
            self.report.notices += replacement.actions.left_lines + earlier.outside_lines()
            conversation.past.drop(earlier)
        if not self._request.refreshes:
            conversation.past.add(run)
        elif earlier:
            conversation.past.renew(earlier, run)
        intended = {name for action in run.actions for name in action.rebinds}

        def is_users(name: str, value: object) -> bool:
            return name not in intended and conversation.owners.is_users(self._above, name, value)

        self.report.variables = summary.variables_line(journal)
        if (
            not run.edits
        ):  # Running the user's own cell overwrites their variables, as they intended.
            self.report.warnings += summary.warnings(
                journal, conversation.executor.bindings(), is_users
            )
        conversation.owners.note(journal)
        cells = cells_of(self._events)
        steps = (cell for cell in cells if cell["cell_type"] == "code")
        run.sources = [
            c["source"] for c in steps if RAISES_TAG not in c["metadata"].get("tags", ())
        ]
        replacement.catch_up(self._replayer, code_in(cells))
        self._pass_on_notices()
        conversation.announce()

    def _roll_back(self) -> None:
        UndoneActions(self._record.actions)
        undone = self._record.journal.undo(self._conversation.executor.namespace, Obstacles())
        self._replacement.reverse()
        self.report.warnings += self._record.left_lines(undone)
        if self._has_answer and not undone.lost:
            self.report.notices = ["The notebook and the variables are as they were before."]


def _marked_continued(run: str, cells: Iterable[Cell]) -> Iterator[Edit]:
    """A prompt whose plan was continued counts as answered, or Run All would start it anew."""
    for cell in cells:
        marker = own_marker(cell)
        if marker.get("role") == "prompt" and marker["run"] == run and not is_edited(cell):
            marker = marker | {"answered": True, "continued": True}
            yield Update(op="update", id=cell["id"], marker=marker, tags={SKIP_TAG: True})


def around(cell_id: str, cells: list[Cell]) -> tuple[list[Cell], list[Cell]]:
    index = next((i for i, cell in enumerate(cells) if cell["id"] == cell_id), len(cells))
    return cells[:index], cells[index + 1 :]
