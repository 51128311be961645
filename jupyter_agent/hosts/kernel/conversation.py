"""The kernel's one conversation: what it remembers, and the cells that start a run."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from ...agent.approvals import Approvals
from ...agent.base import AgentState
from ...agent.cell_edits import Edit, Update
from ...agent.events import Event
from ...agent.interrupts import Interrupts
from ...agent.messages import Message
from ...agent.options import Flags, NotebookContext, RunOptions
from ...agent.plan import asks_to_go_on
from ...agent.questions import Dialogue
from ...agent.rules import parse_rules
from ...agent.run import check_prompt
from ...agent.tool import ToolContext
from ...analyst.kernel.executor import KernelGuard
from ...analyst.kernel.internals import Shell
from ...analyst.steps import Steps
from ...analyst.tools.cells import mentioned_in, name_of
from ...base.errors import AgentError, UsageError
from ...base.metadata import Cell, is_answered, is_edited, is_prompt, own_marker, remarks_of
from ...base.settings import Settings, load_settings
from ...data.files.sources import find_sources
from ...features.agents import KernelAgent
from ...notebook.protocol import runner_flags, works_on_copy
from ...safety.privacy.level import Level
from . import api_runs
from .cell_record import CellRecord
from .channel import Channel
from .flags import Load, Prompt, lone_command, parse_prompt, prompts_in, without_again
from .hosts import show_again
from .live_outline import LiveOutline
from .origin import Origin, find_origin
from .owners import Owners
from .past import Past, Spending
from .prompt_run import LoadAgent, RunRequest, around, run_prompt
from .rebuilding import Replayer
from .replacing import cells_written_by, steps_in
from .resume import news_in_history, news_in_notebook, unseen_turns


class Conversation:
    def __init__(
        self,
        shell: Shell,
        channel: Channel,
        record: CellRecord,
        on_removed: Callable[[str, str], None],
    ) -> None:
        self.agent = KernelAgent()
        self.channel = channel
        self.on_removed = on_removed
        self.executor = self.agent.workspace.executor
        self.spending = Spending()
        self.privacy = Level()
        self.past = Past(shell, self.executor)
        self.owners = Owners()
        #: The latest run of each prompt cell.
        self.runs: dict[str, str] = {}
        #: The runs that the model has seen, even if it has forgotten them since.
        self.seen: set[str] = set()
        #: The execution counts of `%agent load`'s steps.
        self.load_counts: set[int | None] = set()
        #: The last prompt's settings, for the cells that an undo runs again.
        self.last_settings: Settings | None = None
        #: A call of `jupyter agent mcp` is running.
        self.is_serving_client = False
        self._shell = shell
        self._record = record
        #: How long a cell's source took when it last ran.
        self.seconds = record.seconds
        self._resumes = True

    def origin(self) -> Origin:
        return find_origin(self._shell, self.channel)

    def reset(self) -> None:
        self.agent.reset()
        self._resumes = False

    def ask(self, line: str, body: str) -> None:
        self.refuse_if_running()
        origin = self.origin()
        if origin.cell["id"]:
            # As typed: IPython strips ">>> " and the like from the body that it passes on.
            body = origin.cell["source"].lstrip().partition("\n")[2]
        self._drop_one_shot_flags(origin)
        prompt = parse_prompt(line, body)
        is_forced = prompt.again or prompt.refresh
        if is_forced or not is_answered(origin.cell):
            check_prompt(prompt.text)
            for path in prompt.data:
                find_sources(path)
            cells = self.read_cells(origin, settings=True)
            if is_forced or not is_answered(origin.cell):
                return self._start(prompt, origin, cells)
        self.privacy.hear([origin.cell])
        show_again(origin.cell)

    def _drop_one_shot_flags(self, origin: Origin) -> None:
        """At once, because a flag that outlived a failure would make Run All call the model."""
        typed = origin.cell["source"]
        if origin.writes_cells and (source := without_again(typed)) != typed:
            origin.cell["source"] = source
            self.edit(origin, [Update(op="update", id=origin.cell["id"], source=(typed, source))])

    def fix(self) -> None:
        origin = self._origin_of_command()
        cells = None if is_answered(origin.cell) else self.read_cells(origin, settings=True)
        if is_answered(origin.cell):
            return show_again(origin.cell, "To fix another cell, use a new %agent fix below it.")
        above, _ = around(origin.cell["id"], cells or [])
        failures = [cell for cell in above if cell.get("error") and not is_prompt(cell["source"])]
        failed = self._record.last_failure if cells is None else next(reversed(failures), None)
        if failed is None:
            raise AgentError("No cell above has failed, so there is nothing to fix.")
        method = "with edit_cell" if origin.writes_cells else "by running a corrected copy"
        request = f"{name_of(failed)} failed. Fix it {method}, and say what was wrong."
        self._start(Prompt(request), origin, cells, named=[failed])

    def load(self, load: Load) -> None:
        origin = self._origin_of_command()
        cells = None if is_answered(origin.cell) else self.read_cells(origin)
        if is_answered(origin.cell):
            return show_again(origin.cell, "To read the file again, run the cell that this wrote.")
        find_sources(load.path, load.sheet)
        options = RunOptions(settings=load_settings(runner_flags() | {"model": None}))
        worker = LoadAgent(self.agent.workspace.loader, load)
        run_prompt(self, worker, RunRequest(load.path, options, origin, cells))

    def _origin_of_command(self) -> Origin:
        self.refuse_if_running()
        origin = self.origin()
        if origin.cell["id"] and not lone_command(origin.cell["source"]):
            # Marking or rewriting this cell would take its other code with it.
            return replace(origin, host="batch", cell=origin.cell | {"id": "", "metadata": {}})
        return origin

    def _start(
        self, prompt: Prompt, origin: Origin, cells: list[Cell] | None, named: Sequence[Cell] = ()
    ) -> None:
        # A request that was reworded and run stands on its own.
        is_repeated = prompt.again or prompt.refresh or not is_edited(origin.cell)
        remarks = remarks_of(origin.cell) if is_repeated else []
        prompt = _with_inherited_flags(prompt, around(origin.cell["id"], cells or [])[0])
        if prompt.refresh and not self._has_steps(origin, cells):
            prompt = replace(prompt, refresh=False)  # With no cell to run, it is asked anew.
        given = runner_flags() | prompt.settings
        # The model is not passed as a setting: a key belongs to the one that is configured.
        model = given.pop("model", None)
        self.privacy.hear_notebook(cells or [origin.cell], origin.cell["id"])
        settings, notices = self.privacy.settings(given)
        self.last_settings = settings
        flags = prompt.flags
        if prompt.refresh and flags.mode == "plan":
            flags = replace(flags, mode="analyze")  # The cells exist, so no plan needs approval.
        outline = LiveOutline(cells or [])
        options = RunOptions(
            settings=settings,
            flags=flags,
            model=model,
            tool_choice="none" if flags.mode == "chat" else "auto",
            data=() if prompt.refresh else prompt.data,
            notebook=self.notebook_context(
                origin, outline, named or mentioned_in(prompt.text, cells or ())
            ),
        )
        request = RunRequest(
            prompt.text, options, origin, cells, prompt.refresh, remarks, notices, outline
        )
        run_prompt(self, self.agent, request)

    def notebook_context(
        self, origin: Origin, outline: LiveOutline, named: Sequence[Cell]
    ) -> NotebookContext:
        """Nothing here may keep the run's snapshots alive."""

        def read() -> Sequence[Cell]:
            if origin.host == "extension" and (now := self.read_cells(origin)):
                return now
            return list(outline.cells) or [*self.cells_run(), *named]

        def read_whole(cell_id: str) -> Cell | None:
            whole = json.loads(origin.read_whole(self.channel) or "{}").get("cells", ())
            return next((cell for cell in whole if cell.get("id") == cell_id), None)

        return NotebookContext(
            named=named,
            is_writable=origin.writes_cells,
            is_copy=origin.host == "runner" and works_on_copy(),
            read=read,
            read_whole=read_whole,
            seconds=self._record.seconds,
        )

    def _has_steps(self, origin: Origin, cells: list[Cell] | None) -> bool:
        if not origin.writes_cells:
            raise UsageError(
                "--refresh runs an answered prompt's cells again, and none are within reach. "
                "Use --again."
            )
        run = own_marker(origin.cell).get("run")
        return bool(run and steps_in(cells_written_by({run}, origin.cell["id"], cells or [])))

    def replayer(
        self, settings: Settings, interrupts: Interrupts, emit: Callable[[Event], None]
    ) -> Replayer:
        self.executor.budget = settings.undo_memory * 1_000_000
        dialogue = Dialogue(None, emit, interrupts)
        approvals = Approvals(
            settings.approve,
            parse_rules(settings.rules, None),
            dialogue,
            self.agent.session.grants,
            KernelGuard(self.executor.bindings),
        )
        context = ToolContext(emit, interrupts, settings.timeout, approvals, "python")
        return Replayer(Steps(self.executor), context, dialogue, self._record.seconds)

    def refuse_if_running(self) -> None:
        if self.agent.state is AgentState.RUNNING or self.is_serving_client:
            raise AgentError("The agent is already running, and can't be asked from its own step.")

    def read_cells(self, origin: Origin, *, settings: bool = False) -> list[Cell] | None:
        try:
            cells = origin.read_cells(self.channel, settings=settings)
        except KeyboardInterrupt:
            raise AgentError("Stopped.") from None
        for cell in cells or ():
            # The request's own metadata is old if it was queued while this prompt still ran.
            if cell["id"] == origin.cell["id"]:
                origin.cell["metadata"] = cell["metadata"]
        return cells and [self._without_saved_output(cell) for cell in cells]

    def _without_saved_output(self, cell: Cell) -> Cell:
        """An output that came with the file goes under another name, so none passes as current."""
        if not (cell.get("output") or cell.get("error")) or self._record.has_run(cell):
            return cell
        if own_marker(cell).get("run") in self.runs.values() and not is_edited(cell):
            return cell  # Some tools write their step without running it.
        return cell | {"output": "", "saved_output": cell.get("output", "")}

    def earlier_turns(self, above: Sequence[Cell]) -> list[Message]:
        """The messages of the runs above that an earlier kernel made."""
        not_undone = [cell for cell in above if not own_marker(cell).get("undone")]
        return unseen_turns(not_undone, self.seen) if self._resumes else []

    def news(self, above: list[Cell] | None, also_seen: set[str]) -> list[Cell]:
        if above is None:
            # The last is the prompt, unless that came through the server.
            inputs = self.executor.inputs()[: None if api_runs.active else -1]
            return news_in_history(inputs, self.executor.counts, self.load_counts)
        return news_in_notebook(above, self.seen | also_seen)

    def cells_run(self) -> list[Cell]:
        """Where the notebook can't be read, the code that has run stands in for it."""
        void = self.executor.void_counts
        inputs = enumerate(self.executor.inputs()[1:], 1)
        return [
            {"id": f"In[{count}]", "cell_type": "code", "source": source, "metadata": {}}
            for count, source in inputs
            if count not in void
        ]

    def edit(self, origin: Origin, edits: Sequence[Edit]) -> None:
        """Change the notebook outside a run, where its front end allows that."""
        if origin.writes_cells and edits:
            log = self.channel.open_log(origin.notebook)
            for edit in edits:
                if edit["op"] == "remove":
                    self.on_removed(edit["id"], edit["source"])
                log.add(edit)
            log.close()
            log.delivered |= origin.host == "runner"

    def announce(self) -> None:
        self.channel.set_state({"undoable": self.past.runs[-1].id if self.past.runs else ""})


def _with_inherited_flags(prompt: Prompt, above: Sequence[Cell]) -> Prompt:
    """A request to continue a plan takes the flags of the prompt that made the plan.

    The model and the approvals are left out, as the user may never have run that prompt.
    """
    prompts = prompts_in(above)
    planned = next((cell for cell in reversed(prompts) if "plan" in own_marker(cell)), None)
    if not planned or prompt.flags != Flags():
        return prompt
    plan = own_marker(planned)["plan"]
    is_unfinished = isinstance(plan, dict) and plan.get("status") != "done"
    if is_unfinished and asks_to_go_on(prompt.text, is_next=planned is prompts[-1]):
        with suppress(UsageError):
            line, _, body = planned["source"].lstrip().removeprefix("%%agent").partition("\n")
            earlier = parse_prompt(line, body)
            limits = {k: v for k, v in earlier.settings.items() if k in ("max_steps", "timeout")}
            flags = replace(earlier.flags, skill="")
            return replace(prompt, flags=flags, settings=limits | prompt.settings)
    return prompt
