"""Rewording a stale answer for `jupyter agent run --refresh`.

The runner has just run the answer's cells. So unlike Refresh under a prompt, this runs none of
them: their outputs enter the run as if it had.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

from ...agent.cell_edits import Edit, Insert, Outputs, Update
from ...agent.cells import CellEdits, cells_of
from ...agent.events import Event, MessageAdded, StepFinished, StepOutput, StepStarted, Usage
from ...agent.findings import without_findings
from ...agent.interrupts import Interrupts
from ...agent.messages import Briefing, Message, ToolCall
from ...agent.model import Replying, ToolChoice
from ...agent.observations import DATA_END, DATA_START, outputs_as_text, without_markers
from ...agent.options import Flags, NotebookContext, RunOptions
from ...agent.run import Session
from ...agent.tool import ToolResult
from ...agent.tool_loop import PlainProfile
from ...analyst.run import AnalystRun
from ...analyst.tools.wide_tables import unwrapped
from ...base.errors import AgentError
from ...base.markdown import DOLLAR
from ...base.metadata import KEY, Cell, is_edited, own_marker, remarks_of, source_hash
from ...data.databases.catalogue import Wanted
from ...data.describe import describe
from ...data.figures.pictures import for_the_model
from ...data.focus import Focus
from ...data.lookups import Lookups
from ...features.agents import KernelAgent
from ...notebook.masking import masked_outputs
from ...notebook.protocol import runner_flags
from ...notebook.stale import without_notices
from ...notebook.superseded import kept_on_refresh
from ...notebook.tracing import no_longer_shown, unmarked
from ...safety.checks.report import Report
from ...safety.privacy.level import Level
from ...safety.privacy.references import fill_in
from ..widgets.report import RunReport
from ..widgets.summary import from_json
from .flags import Prompt, parse_prompt, request_in
from .resume import news_in_notebook
from .views import LineView

NO_REQUEST = "Say what these results show."
REWORD = """\
The notebook has run again on new data, and the outputs above are the new ones. This was your \
answer for the old data:
{}
Write it again for the new outputs. Keep its wording and form where they still hold. Take every \
number, name and date from the new outputs, change any claim that they no longer support, and \
don't mention the old answer."""
WRITE_ANEW = "The notebook has run again on new data. Answer the request from these results."


class _RewordingRun(AnalystRun):
    """Makes one request or, for a small model, whose answer is its steps' output, none."""

    #: The cells that the model has not been shown yet, with their new outputs.
    unseen: list[Cell]
    old_answer: str
    #: What the checks saw as the runner ran each cell, by its source.
    reports: Mapping[str, Report]

    def _pick_tools(self) -> Iterator[Event]:
        if self.is_small and self.unseen:
            self.tool_choice = "auto"  # Only then is its answer made from the outputs.
        yield from ()

    def _next_call(self) -> ToolCall | None:
        if not self.unseen:
            return None
        return ToolCall("", "python", json.dumps({"code": self.unseen[0]["source"]}))

    def _call(self, call: ToolCall, index: int) -> ToolResult:
        if not self.unseen:
            raise AgentError("The model tried to run code, so the answer was not reworded.")
        return self.privacy.call(call, self._show_cell, self.events)

    def _show_cell(self) -> ToolResult:
        cell = self.unseen.pop(0)
        cell_id, count = cell["id"], cell["execution_count"]
        outputs = masked_outputs(cell["outputs"], self._masker())
        self.emit(
            StepStarted(
                cell_id=cell_id, code=cell["source"], details=own_marker(cell), in_place=True
            )
        )
        self.emit(StepOutput(cell_id=cell_id, outputs=tuple(outputs)))
        step = StepFinished(cell_id=cell_id, status="ok", kept=True, execution_count=count)
        text = outputs_as_text(map(unwrapped, outputs)) or "(no output)"
        result = ToolResult(text, images=for_the_model(outputs), safe="")
        context = self.tool_context("python")
        if context.checks and (report := self.reports.get(cell["source"])):
            step, result = self.workspace.steps.with_findings(step, result, report, context)
        self.emit(step)
        return result

    def _news(self, known: Mapping[str, str], focus: str) -> Briefing:
        """No code runs, so there is none after the request's."""
        return super()._news(known, focus) if focus == self.prompt else Briefing()

    def _ask(self, tool_choice: ToolChoice) -> Replying:
        if self.old_answer and tool_choice == "none":
            text = REWORD.format(DATA_START + without_markers(self.old_answer) + DATA_END)
            self.old_answer = ""
            # As advice, or its old numbers would count as the user's own, and not be traced.
            # They are data values too, so under schema privacy the model writes without them.
            yield MessageAdded(message=Message("user", text, safe=WRITE_ANEW, is_advice=True))
        return (yield from super()._ask(tool_choice))


def reword(
    answer: Cell,
    steps: list[Cell],
    cells: list[Cell],
    reports: Mapping[str, Report],
    say: Callable[[str], None],
) -> dict[str, Any]:
    """Returns the new answer, and the edits that write it. `cells` is the notebook's outline."""
    own = [cell for cell in cells if own_marker(cell).get("run") == own_marker(answer)["run"]]
    prompt = next((cell for cell in own if own_marker(cell).get("role") == "prompt"), None)
    request = _request_of(prompt)
    options = _options(request, answer, prompt or answer, steps, cells)
    agent, report = KernelAgent(), RunReport()
    workspace = agent.workspace
    view = LineView(report, say, with_code=False)
    with closing(workspace), (interrupts := Interrupts()).listening():
        profile = PlainProfile(agent.system_prompt, workspace.tools)
        run = _RewordingRun(request.text, options, Session(), interrupts, profile, workspace)
        run.unseen, run.old_answer, run.reports = list(steps), _as_written(answer), reports
        for event in run.stream(run.step):
            report.handle(event)
            view.handle(event)
    ending = report.ending
    assert ending
    last_reply = run.memory.messages[-1:]
    if not ending.answered or not ending.answer or any(reply.failed for reply in last_reply):
        raise AgentError(f"The answer was not reworded. {ending.error or ending.answer}")
    for line in (*report.warnings, f"Reworded · {replace(report.summary, steps=0).figures}"):
        say(line)
    edits = [edit for new in cells_of(run.events) for edit in _put_in_place(new, answer, own)]
    writer = CellEdits()  # For the steps' own findings.
    edits += [edit for event in run.events for edit in writer.edits(event) if "marker" in edit]
    if prompt:
        edits.append(_with_usage(prompt, report))
    return {"answer": ending.marked_answer, "edits": edits}


def _request_of(prompt: Cell | None) -> Prompt:
    """The user may have deleted the prompt from a finished report."""
    if not prompt or not request_in(prompt["source"]):
        return Prompt(NO_REQUEST)
    line, _, body = prompt["source"].lstrip().removeprefix("%%agent").partition("\n")
    request = parse_prompt(line, body)
    return replace(request, text="\n\n".join([request.text, *remarks_of(prompt)]))


def _options(
    request: Prompt, answer: Cell, prompt: Cell, steps: Sequence[Cell], cells: list[Cell]
) -> RunOptions:
    given = runner_flags() | request.settings
    model = given.pop("model", None)
    level = Level()
    level.hear_notebook(cells, prompt["id"])
    above = cells[: [cell["id"] for cell in cells].index(prompt["id"])]
    shown = {cell["id"] for cell in steps}
    runs = {own_marker(cell).get("run", "") for cell in above}
    news = [cell for cell in news_in_notebook(above, runs) if cell["id"] not in shown]
    return RunOptions(
        settings=level.settings(given)[0],
        id=own_marker(answer)["run"],
        # No plan, skill or critic, each of which would take further requests.
        flags=Flags(mode="chat", into=request.flags.into, returns=request.flags.returns),
        model=model,
        tool_choice="none",
        notebook=NotebookContext(above=above, news=news),
    )


def _as_written(answer: Cell) -> str:
    text = without_findings(without_notices(answer["source"]))
    return unmarked(text).replace(DOLLAR, "$").strip()


def _put_in_place(new: Cell, answer: Cell, own: Sequence[Cell]) -> Iterator[Edit]:
    """The answer, or a result's binding, keeps its cell, with the place and tags that it has."""
    marker = own_marker(new)
    bindings = (cell for cell in own if "binds" in own_marker(cell))
    old = answer if marker.get("role") == "answer" else next(bindings, None)
    if old is None or is_edited(old):
        yield Insert(op="insert", cell=new, after=answer["id"])
        return
    marker = (own_marker(old) if "binds" in marker else kept_on_refresh([old])) | marker
    marker |= {"cell": old["id"], "hash": source_hash(new["source"])}
    yield Update(op="update", id=old["id"], source=(old["source"], new["source"]), marker=marker)
    if new["cell_type"] == "code":
        yield Outputs(op="outputs", id=old["id"], outputs=new["outputs"], replace=True)


def _with_usage(prompt: Cell, report: RunReport) -> Update:
    marker = dict(prompt["metadata"][KEY])
    marker["spent"] = asdict(from_json(Usage, marker.get("spent")) + report.usage)
    return Update(op="update", id=prompt["id"], marker=marker)


def changed_variables(described: object, variables: Mapping[str, Any]) -> list[str]:
    """Those that no longer have a number which an answer took from them, and from no cell."""
    changed = []
    for entry in described if isinstance(described, list) else ():
        name = str(entry.get("variable")) if isinstance(entry, dict) else ""
        text = _shown_now(name, entry.get("reference"), variables) if name in variables else ""
        if text and no_longer_shown([entry | {"cell": ""}], "", text):
            changed.append(name)
    return list(dict.fromkeys(changed))


def _shown_now(name: str, reference: object, variables: Mapping[str, Any]) -> str:
    if reference:
        found = fill_in(f"{{{{{reference}}}}}", variables)
        return found.filled[0].text if found.filled else found.text
    lookups = Lookups()
    lookups.begin_round([variables[name]])
    description = describe(name, variables[name], lookups, Wanted(Focus()))
    lines = [description.line(part) for part in description.parts]
    # A database is read bit by bit, and what was not read may still have the number.
    return "" if None in lines else "\n".join([description.head, *map(str, lines)])
