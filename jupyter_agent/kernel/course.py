"""The course of one prompt or command, from taking its earlier run back to its last edit.

Asking again takes the earlier run back first, so that the model starts from the same state.
The earlier run is given up only once the new one has something to show. Until then, a
failure or Stop puts the variables, the files and the conversation back, and leaves the cells alone.
"""

from typing import TYPE_CHECKING

from ..agent import events
from ..agent.base import BaseAgent
from ..agent.deeds import TakenBack
from ..agent.recaps import without_run
from ..data.values import listed
from ..errors import AgentError
from ..notebook.metadata import Cell, own_marker
from ..phrases import counted
from ..undo import summary
from ..undo.journal import Obstacles
from ..widgets.report import RunReport
from .hosts import open_host
from .loading import LoadRun
from .origin import Origin
from .past import PastRun
from .replacing import Replacement, changed_by, refreshing, take_back
from .resume import names_made_in
from .unmade import UnmadeNames

if TYPE_CHECKING:
    from .conversation import Conversation


class Course:
    """`worker` is the agent, or a command that runs in its place."""

    def __init__(
        self,
        conversation: "Conversation",
        worker: BaseAgent,
        origin: Origin,
        cells: list[Cell] | None,
        *,
        refreshes: bool = False,
    ) -> None:
        self._conversation, self._worker, self._origin = conversation, worker, origin
        self._cells, self._refreshes = cells, refreshes
        self._above, self._below = around(origin.cell["id"], cells or [])
        self._is_command = worker is not conversation.agent
        self._run = PastRun(origin.notebook, origin.cell["id"])
        self._has_asked = self._is_committed = False
        spent = conversation.spending.read(origin.notebook, cells or [origin.cell])
        self.report = RunReport(spent_before=spent)

    def take(self, text: str) -> None:
        with self._worker._interrupts.listening():
            ending = self._go(text)
        if not ending.answered:
            raise AgentError(ending.error) from None

    def cells_as_edited(self) -> list[Cell]:
        sources = {edit.cell_id: {"source": edit.after} for edit in self._run.edits}
        return [cell | sources.get(cell["id"], {}) for cell in self._cells or ()]

    def _go(self, text: str) -> events.RunFinished:
        conversation, origin, report = self._conversation, self._origin, self.report
        agent, executor = conversation.agent, conversation.executor
        if not self._is_command:
            self._resume()
        self._messages = list(agent.memory.messages)
        self._replacement = self._make_way()
        report.notices += self._replacement.notices
        report.warnings += self._compounding()
        above = None if self._cells is None else self._above
        agent._scene.above, agent._scene.news = self._above, conversation.news(above, set())
        self._unmade = UnmadeNames(above, executor.variables())
        self._host = open_host(
            origin,
            self._cells or [],
            conversation.channel,
            report,
            self._worker,
            conversation.on_removed,
        )
        agent._respondent = self._host.respondent
        try:
            with executor.recording(self._run.journal):
                self._worker.run(text, on_event=self._hear)
        finally:
            broke_off = events.RunFinished(stop_reason="error", error="The run broke off.")
            ending = report.ending or broke_off
            self._settle()
            spent = conversation.spending.add(origin.notebook, origin.cell["id"], report.usage)
            self._host.close(ending, spent)
        return ending

    def _resume(self) -> None:
        conversation = self._conversation
        turns = conversation.earlier_turns(self._above)
        conversation.agent.memory.messages += turns
        if runs := {message.run for message in turns}:
            conversation.seen |= runs
            conversation.agent._names_before_restart = names_made_in(self._above)
            self.report.notices.insert(
                0, f"Going on from the {counted(len(runs), 'prompt')} above."
            )

    def _make_way(self) -> Replacement:
        conversation, origin, others = self._conversation, self._origin, self._above + self._below
        agent, in_notebook = conversation.agent, own_marker(origin.cell).get("run")
        earlier = {*filter(None, [conversation.runs.get(origin.cell["id"]), in_notebook])}
        if self._refreshes:
            agent._scene.replay, replacement = refreshing(origin, others)
            agent._next_run_id = str(in_notebook)  # Its steps stay, and carry that id.
        else:
            past, namespace = conversation.past, conversation.executor.namespace
            replacement = take_back(earlier, origin, self._above, self._below, past, namespace)
        for run in earlier:
            agent.memory.messages = without_run(agent.memory.messages, run)
        if isinstance(self._worker, LoadRun):
            self._worker.free = names_made_in(replacement.cells)
        return replacement

    def _compounding(self) -> list[str]:
        """After Run All, say, the earlier run's changes are in variables that undo can't reach."""
        executor, replacement = self._conversation.executor, self._replacement
        ran = {source.strip() for source in executor.inputs()} if replacement.steps else ()
        steps = [step["source"] for step in replacement.steps if step["source"].strip() in ran]
        names = changed_by(steps, executor.variables())
        if undone := replacement.undone:
            names &= undone.obstacles.changed | undone.lost.keys()
        warning = (
            f"This started from {listed(sorted(names))} as the earlier run's code left it, "
            "so a change may have been made twice. Run all cells to set that right."
        )
        return [warning] if names else []

    def _hear(self, event: events.Event) -> None:
        is_kept_step = isinstance(event, events.StepFinished) and event.kept
        self._has_asked |= isinstance(event, events.ModelCalled)
        has_result = (
            (is_kept_step and self._has_asked)
            or isinstance(event, events.CellEdited)
            or (isinstance(event, events.RunFinished) and event.answered)
        )
        if has_result and not self._is_committed:
            self._is_committed, replacement = True, self._replacement
            self._host.writer.commit(event.run, replacement.cells, replacement.stale_answers)
        for warning in self._unmade.warnings(event):
            self._host.hear(events.Notice(text=warning))
        self._run.hear(event)
        self._host.hear(event)

    def _settle(self) -> None:
        conversation, run, cell = self._conversation, self._run, self._origin.cell
        # Cells that ran again in place are as good as run by the user, and stay so.
        if self._is_committed and not self._refreshes:
            self._keep()
        elif not self._refreshes:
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
        conversation, journal, earlier = self._conversation, self._run.journal, self._replacement
        if earlier.run:
            conversation.past.drop(earlier.run, undone=earlier.undone is not None)
        conversation.past.add(self._run)
        meant = {name for deed in self._run.deeds for name in deed.rebinds}

        def is_users(name: str, value: object) -> bool:
            return name not in meant and conversation.owners.is_users(self._above, name, value)

        self.report.variables = summary.variables_line(journal)
        if not self._run.edits:  # Running her own cell overwrites her variables, as she meant.
            self.report.warnings += summary.warnings(
                journal, conversation.executor.bindings(), is_users
            )
        conversation.owners.note(journal)
        conversation.announce()

    def _give_up(self) -> None:
        executor = self._conversation.executor
        TakenBack(self._run.deeds)
        self._run.journal.undo(executor.namespace, Obstacles())
        executor.void(self._run.counts)
        if self._replacement.undone:
            self._replacement.undone.redo()
        self._replacement.deeds.redo()


def around(cell_id: str, cells: list[Cell]) -> tuple[list[Cell], list[Cell]]:
    index = next((i for i, cell in enumerate(cells) if cell["id"] == cell_id), len(cells))
    return cells[:index], cells[index + 1 :]
