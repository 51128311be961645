"""Tools for the notebook's own cells: read, change and run them, and ask what made a variable."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from ...agent.cell_changes import diff
from ...agent.events import CellEdited, QuestionAsked
from ...agent.observations import plain, shorten
from ...agent.questions import CHOICES
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...base.metadata import Cell, is_prompt
from ...base.secrets import masked
from ..steps import Steps
from .made_up import makes_up_data
from .placeholders import has_placeholders

SHORT_ID = 8
#: The user is asked before a cell that took longer than this is run again.
SLOW_SECONDS = 10
LISTING_CHARACTERS = 8000
ERROR_CHARACTERS = 2000
_MENTION = re.compile(r"@cell:([\w-]+)")
_HAS_PLACEHOLDERS = (
    "That would replace parts of the cell with placeholders. Give the whole source or, if values "
    "are hidden from you, tell the user what to change."
)
OUT_OF_REACH = "This front end's cells can't be changed or run. Use python instead."
USER_CHANGED_IT = "The user has changed that cell. Read it again."
_MADE_UP = (
    "Not changed: this code makes up data. Use the data that is there, or leave the cell as it is "
    "and tell the user what is missing."
)
_SAVED = "This code has not run in this kernel, so its saved output is left out."


def name_of(cell: Cell) -> str:
    """An id that somebody chose, such as "analysis-2", may start as others do."""
    is_random = re.fullmatch(r"[0-9a-f-]+", cell["id"])
    return f"@cell:{cell['id'][:SHORT_ID] if is_random else cell['id']}"


def mentioned_in(text: str, cells: Sequence[Cell]) -> list[Cell]:
    names = set(_MENTION.findall(text))
    return [cell for cell in cells if names & {cell["id"], cell["id"][:SHORT_ID]}]


def read_cell(cell: str = "") -> None:
    """A notebook cell's source and output, by its id. With no id, a list of the cells."""


def edit_cell(cell: str, source: str) -> None:
    """Propose a cell's whole new source. The user accepts or rejects it; then it runs."""


def run_cells(cells: list[str]) -> None:
    """Run notebook cells again, by their ids, as after a restart."""


def current_cells(context: ToolContext) -> Sequence[Cell]:
    with context.interrupts.limited(None), context.interrupts.allowed():
        return context.notebook.read()


def whole_cell(cell: Cell, context: ToolContext) -> Cell | None:
    """Read it before a question, because a page that is reloaded meanwhile wouldn't send it."""
    with context.interrupts.limited(None), context.interrupts.allowed():
        return context.notebook.read_whole(cell["id"])


class ReadCellTool(Tool):
    _kind, _is_evidence = "looks", False

    def __init__(self, screened: Callable[[Sequence[Cell]], Sequence[Cell]]) -> None:
        """`screened` gives cells as the privacy level lets the model see them."""
        super().__init__(read_cell)
        self._screened = screened

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        cells = current_cells(context)
        wanted = [find_cell(arguments["cell"], cells)] if arguments["cell"] else cells
        shown = self._screened(wanted)
        is_screened = shown is not wanted
        text = (
            "\n".join(in_full(_masked(c)) for c in shown) if arguments["cell"] else listing(shown)
        )
        return ToolResult(text or "Nothing can be shown.", safe=text if is_screened else None)


class EditCellTool(Tool):
    _kind, _is_evidence = "steps", False

    def __init__(self, steps: Steps, hides_values: Callable[[], bool]) -> None:
        super().__init__(edit_cell)
        self._steps, self._hides_values = steps, hides_values

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        if not context.notebook.is_writable:
            return ToolResult.said(OUT_OF_REACH, failed=True)
        cell = find_cell(arguments["cell"], current_cells(context))
        before, after = cell["source"], arguments["source"].replace("\r\n", "\n").strip("\n")
        if is_prompt(before) or is_prompt(after) or after.strip() in ("", before.strip()):
            raise BadArgumentsError("give a different source, for a cell that is not a prompt")
        is_code = cell["cell_type"] == "code"
        if has_placeholders(before, after, is_code=is_code, values_hidden=self._hides_values()):
            return ToolResult.said(_HAS_PLACEHOLDERS, failed=True)
        if is_code and (refusal := made_up_refusal(before, after, context)):
            return refusal
        original = whole_cell(cell, context) if is_code else None
        is_slow = (context.notebook.seconds(before) or 0) > SLOW_SECONDS
        runs = is_code and not is_slow
        text = "Change this cell, and run it?" if runs else "Change this cell? It will not be run."
        question = QuestionAsked(kind="diff", text=text, code=diff(before, after))
        if refusal := refusal_of(question, context):
            return refusal
        if find_cell(cell["id"], current_cells(context))["source"] != before:
            return ToolResult.said(USER_CHANGED_IT, failed=True)
        context.emit(CellEdited(cell_id=cell["id"], before=before, after=after, original=original))
        if not runs:
            return ToolResult.said("The user accepted it. It was not run.")
        return self._steps.run(after, context, in_cell=cell["id"])[1]


class RunCellsTool(Tool):
    _kind, _is_evidence = "steps", False

    def __init__(self, steps: Steps) -> None:
        super().__init__(run_cells)
        self._steps = steps

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        if not context.notebook.is_writable:
            return ToolResult.said(OUT_OF_REACH, failed=True)
        known = current_cells(context)
        cells = [find_cell(name, known) for name in arguments["cells"]]
        if not cells or any(c["cell_type"] != "code" or is_prompt(c["source"]) for c in cells):
            raise BadArgumentsError("name one or more code cells, and no prompt")
        if doubts := [doubt for cell in cells if (doubt := self._doubt(cell, context))]:
            text = "Run these cells again? They may take long."
            question = QuestionAsked(kind="confirm", text=text, code="\n".join(doubts))
            if refusal := refusal_of(question, context):
                return refusal
        texts = []
        for cell in cells:
            result = self._steps.run(cell["source"], context, in_cell=cell["id"])[1]
            texts.append(f"{name_of(cell)}:\n{result.text}")
            if result.failed:
                break
        return ToolResult("\n".join(texts), failed=result.failed, safe=result.safe)

    def _doubt(self, cell: Cell, context: ToolContext) -> str:
        seconds = context.notebook.seconds(cell["source"])
        if seconds is not None and seconds <= SLOW_SECONDS:
            return ""
        took = "not run in this kernel" if seconds is None else f"took {seconds:.0f} s"
        return f"{first_line(cell)}  # {took}"


def made_up_refusal(before: str, after: str, context: ToolContext) -> ToolResult | None:
    """Only on a copy, where no user reads the change before it is made."""
    if not context.notebook.is_copy:
        return None
    known = "\n".join(cell["source"] for cell in current_cells(context))
    return ToolResult.said(_MADE_UP, failed=True) if makes_up_data(before, after, known) else None


def refusal_of(question: QuestionAsked, context: ToolContext) -> ToolResult | None:
    approvals = context.approvals
    if approvals is None or approvals.level == "none" or context.notebook.is_copy:
        return None
    answer = approvals.dialogue.ask(question)
    if answer is None:
        return ToolResult.said("It takes the user's yes, and no answer came.", failed=True)
    if answer.choice == CHOICES[question.kind][0]:
        return None
    return ToolResult.said(f"The user said no. {answer.text}".strip(), failed=True)


def find_cell(name: str, cells: Sequence[Cell]) -> Cell:
    wanted = name.strip().removeprefix("@").removeprefix("cell:")
    found = [cell for cell in cells if cell["id"] == wanted] or [
        cell for cell in cells if len(wanted) >= SHORT_ID and cell["id"].startswith(wanted)
    ]
    if len(found) != 1:
        raise BadArgumentsError(f"there is no one cell {name}. read_cell with no id lists them")
    return found[0]


def _masked(cell: Cell) -> Cell:
    return cell | {key: masked(cell.get(key, "")) for key in ("source", "output", "error")}


def in_full(cell: Cell) -> str:
    error = shorten(plain(cell.get("error", "")), ERROR_CHARACTERS)
    parts = {cell["cell_type"]: cell["source"]}
    if "saved_output" not in cell:
        parts |= {"error": error} if error else {"output": cell.get("output")}
    elif error:
        parts["saved error; this code has not run in this kernel"] = error
    else:
        parts["note"] = _SAVED
    return "\n".join([name_of(cell), *(f"[{k}]\n{text}" for k, text in parts.items() if text)])


def listing(cells: Sequence[Cell]) -> str:
    lines = (f"{name_of(c)} {c['cell_type']}: {first_line(_masked(c))}" for c in cells)
    return shorten("\n".join(lines), LISTING_CHARACTERS)


def first_line(cell: Cell) -> str:
    line, _, rest = cell["source"].strip().partition("\n")
    return f"{line[:80]}{' ...' if rest or line[80:] else ''}"


def why(name: str) -> None:
    """Which cells made or changed a variable, and which depend on it."""


class WhyTool(Tool):
    _kind, _is_evidence = "looks", False

    def __init__(self) -> None:
        super().__init__(why)

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        from ...code.dataflow.variables import explain

        if not arguments["name"].strip():
            raise BadArgumentsError("name is empty")
        # Masked first, as a line that is cut short may no longer look like a secret.
        cells = [cell | {"source": masked(cell["source"])} for cell in current_cells(context)]
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            text, safe = (explain(cells, arguments["name"], shown) for shown in (True, False))
        return ToolResult(text, safe=safe)
