"""One prompt or command in a notebook, from taking its earlier run back to its last edit.

The earlier run is given up only once the new one has something to show. For Ask again and Refresh,
that is an answer. Until then, a failure or Stop puts the variables, the files and the conversation
back, and leaves the cells alone.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...agent import events
from ...agent.actions import TakenBack
from ...agent.base import BaseAgent
from ...agent.cells import cells_of
from ...agent.events import Event
from ...agent.interrupts import Interrupts
from ...agent.options import RunOptions
from ...agent.recaps import without_run
from ...agent.tool import ToolContext
from ...analyst.tools.load_data import LoadDataTool
from ...base.errors import AgentError
from ...base.metadata import RAISES_TAG, Cell, is_answered, own_marker
from ...base.text import counted
from ...safety.undo import summary
from ...safety.undo.journal import Obstacles
from ..widgets.report import RunReport
from .flags import Load
from .hosts import open_host
from .origin import Origin
from .owners import UnmadeNames
from .past import PastRun
from .replacing import (
    EDITED_CELLS_KEPT,
    Replacement,
    cells_written_by,
    code_in,
    layout_for_new_run,
    layout_for_refresh,
)
from .resume import names_made_in

if TYPE_CHECKING:
    from .conversation import Conversation

_BY_HAND = (
    "Without the JupyterLab extension, the earlier run's cells and this cell's "
    "skip-execution tag stay. Delete them by hand."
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
        self._tool, self._load = tool, load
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


class PromptRun:
    """`worker` is the agent, or a command that runs in its place."""

    def __init__(
        self,
        conversation: "Conversation",
        worker: BaseAgent,
        options: RunOptions,
        origin: Origin,
        cells: list[Cell] | None,
        *,
        refreshes: bool = False,
        remarks: Sequence[str] = (),
    ) -> None:
        """`remarks` are those of the earlier run, which this run hears from its start."""
        self._remarks, self._options, self._interrupts = remarks, options, Interrupts()
        self._events: list[events.Event] = []
        #: The earlier run whose plan this one went on with.
        self.continues = ""
        self._conversation, self._worker, self._origin = conversation, worker, origin
        self._cells, self._refreshes = cells, refreshes
        self._above, self._below = around(origin.cell["id"], cells or [])
        self._is_command = worker is not conversation.agent
        self.past = PastRun(origin.notebook, origin.cell["id"])
        self._has_asked = self._is_committed = False
        self._has_answer = is_answered(origin.cell)
        self._stale_answers: list[Cell] = []
        spent = conversation.spending.read(origin.notebook, cells or [origin.cell])
        self.report = RunReport(spent_before=spent, keeps_notices=self._is_command)

    def carry_out(self, text: str) -> None:
        with self._interrupts.listening():
            ending = self._go(text)
        if not ending.answered:
            raise AgentError(ending.error) from None

    def _go(self, text: str) -> events.RunFinished:
        conversation, origin, report = self._conversation, self._origin, self.report
        if not self._is_command:
            self._resume()
        self._messages = list(conversation.agent.memory.messages)
        self._replayer = conversation.replayer(
            self._options.settings, self._interrupts, self._hear_replay
        )
        self._replacement = self._make_way()
        self._host = open_host(
            origin,
            self._cells or [],
            self._replacement.layout,
            conversation.channel,
            report,
            self._interrupts.stop,
            self._worker.steer,
            conversation.on_removed,
        )
        self._replayer.dialogue.respondent = self._host.respondent
        try:
            self._work(text)
        except AgentError as error:
            stopped = self._interrupts.stopped
            report.ending = events.RunFinished(
                stop_reason="stopped" if stopped else "error", error=str(error)
            )
        finally:
            broke_off = events.RunFinished(stop_reason="error", error="The run broke off.")
            ending = report.ending or broke_off
            self._settle()
            spent = conversation.spending.add(origin.notebook, origin.cell["id"], report.usage)
            self._host.close(ending, spent)
        return ending

    def _work(self, text: str) -> None:
        conversation, replacement = self._conversation, self._replacement
        executor = conversation.executor
        replacement.take_back()
        replacement.rebuild(self._replayer)
        self._pass_on_notices()
        above = None if self._cells is None else self._above
        notebook = replace(
            self._options.notebook,
            above=self._above,
            news=conversation.news(above, set()),
            replay=list(replacement.layout.repeated),
        )
        options = replace(self._options, notebook=notebook, respondent=self._host.respondent)
        if self._refreshes:  # Its steps stay, and carry the earlier run's id.
            options = replace(options, id=own_marker(self._origin.cell)["run"])
        self._unmade = UnmadeNames(above, executor.variables())
        with executor.recording(self.past.journal):
            self._worker.run_with(options, text, self._interrupts, on_event=self._hear)

    def _resume(self) -> None:
        conversation = self._conversation
        turns = conversation.earlier_turns(self._above)
        conversation.agent.memory.messages += turns
        if runs := {message.run for message in turns}:
            conversation.seen |= runs
            conversation.agent.workspace.names_before_restart = names_made_in(self._above)
            self.report.notices.insert(
                0, f"Going on from the {counted(len(runs), 'prompt')} above."
            )

    def _make_way(self) -> Replacement:
        """Only decides, and changes no variable."""
        conversation, origin, cells = self._conversation, self._origin, self._cells or []
        agent, past, marker = conversation.agent, conversation.past, own_marker(origin.cell)
        earlier = {*filter(None, [conversation.runs.get(origin.cell["id"]), marker.get("run")])}
        written, run = cells_written_by(earlier, origin.cell["id"], cells), past.find(earlier)
        for run_id in earlier:
            agent.memory.messages = without_run(agent.memory.messages, run_id)
        if self._refreshes:
            return Replacement(layout_for_refresh(cells, written), run, past, conversation.executor)
        layout = layout_for_new_run(cells, len(self._above) + 1, written)
        runs_code = not self._is_command and self._options.tool_choice != "none"
        layout.is_asked_anew = bool(marker and cells) and runs_code
        self._above = [cell for cell in layout.above if cell["id"] != origin.cell["id"]]
        if marker and not marker.get("undone") and not (run and run is past.runs[-1]):
            answers = (cell for cell in layout.below if own_marker(cell).get("role") == "answer")
            self._stale_answers = [c for c in answers if own_marker(c)["run"] not in earlier]
        notices = {
            _STALE_BELOW: bool(self._stale_answers),
            EDITED_CELLS_KEPT: len(written) > len(layout.removed),
            _BY_HAND: bool(marker) and not origin.writes_cells,
        }
        self.report.notices += [text for text, applies in notices.items() if applies]
        if isinstance(self._worker, LoadAgent):
            self._worker.free = names_made_in(layout.removed)
        return Replacement(layout, run, past, conversation.executor)

    def _pass_on_notices(self) -> None:
        replacement = self._replacement
        for text in replacement.notices:
            self._host.hear(events.Notice(text=text))
        self.report.warnings += replacement.warnings
        replacement.notices, replacement.warnings = [], []

    def _hear_replay(self, event: events.Event) -> None:
        """Those cells are no steps of the run, so the report doesn't count them."""
        if isinstance(event, events.StepStarted | events.StepOutput | events.StepFinished):
            self._host.writer.hear(event)
        else:
            self._host.hear(event)

    def _hear(self, event: events.Event) -> None:
        self._events.append(event)
        if isinstance(event, events.PlanChanged):
            self.continues = event.continues
        self._has_asked |= isinstance(event, events.ModelCalled)
        if not self._is_committed and self._is_result(event):
            self._is_committed = True
            self._host.writer.commit(event.run, self._stale_answers)
        for warning in self._unmade.warnings(event):
            self._host.hear(events.Notice(text=warning))
        self.past.hear(event)
        self._host.hear(event)
        if isinstance(event, events.RunStarted):
            for text in self._remarks:
                self._worker.steer(text)

    def _is_result(self, event: events.Event) -> bool:
        if isinstance(event, events.StepFinished) and event.kept and self._has_asked:
            # What a step did outside the kernel needs its cell, whatever happens next.
            return not self._has_answer or bool(event.effects)
        if isinstance(event, events.Steered):
            # The user's words outlast a Stop, unless an earlier run would have to go for them.
            return not own_marker(self._origin.cell) and not self._replacement.layout.removed
        is_answer = isinstance(event, events.RunFinished) and event.answered
        return is_answer or isinstance(event, events.CellEdited)

    def _settle(self) -> None:
        conversation, run, cell = self._conversation, self.past, self._origin.cell
        if self._is_committed:
            self._keep()
        else:
            self._give_up()
        if not self._is_committed and (own_marker(cell) or self._replacement.run):
            conversation.agent.memory.messages = self._messages
        elif cell["id"]:
            conversation.runs[cell["id"]] = run.id
        if self._is_command:
            conversation.load_counts |= run.counts
        else:
            conversation.seen.add(run.id)

    def _keep(self) -> None:
        conversation, run, replacement = self._conversation, self.past, self._replacement
        earlier, journal = replacement.run, run.journal
        if earlier and not self._refreshes:
            self.report.notices += replacement.deeds.left_lines + earlier.outside_lines()
            conversation.past.drop(earlier)
        if not self._refreshes:
            conversation.past.add(run)
        elif earlier:
            conversation.past.renew(earlier, run)
        meant = {name for deed in run.deeds for name in deed.rebinds}

        def is_users(name: str, value: object) -> bool:
            return name not in meant and conversation.owners.is_users(self._above, name, value)

        self.report.variables = summary.variables_line(journal)
        if not run.edits:  # Running the user's own cell overwrites their variables, as they meant.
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

    def _give_up(self) -> None:
        TakenBack(self.past.deeds)
        undone = self.past.journal.undo(self._conversation.executor.namespace, Obstacles())
        self._replacement.reverse()
        self.report.warnings += self.past.left_lines(undone)
        if self._has_answer and not undone.lost:
            self.report.notices = ["The notebook and the variables are as they were before."]


def around(cell_id: str, cells: list[Cell]) -> tuple[list[Cell], list[Cell]]:
    index = next((i for i, cell in enumerate(cells) if cell["id"] == cell_id), len(cells))
    return cells[:index], cells[index + 1 :]
