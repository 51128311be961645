"""`jupyter agent ask --notebook`: working on the copy of a notebook that the user inherited.

Each pass starts a new kernel, and runs the cells under the guard until one fails. The model then
gets the request, with that cell. Only a pass after its last change says that the notebook runs.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell

from ...agent.observations import plain
from ...analyst.tools.cells import name_of
from ...analyst.tools.made_up import makes_up_data
from ...base.errors import AgentError
from ...base.markdown import fenced
from ...base.metadata import RAISES_TAG, SKIP_TAG, Cell, is_answered, is_prompt, marker_of
from ...base.secrets import masked
from ...base.text import clipped
from ...notebook.differences import differences, first_line_of
from ...notebook.protocol import IOPUB_TYPE
from .calling import CallingRunner
from .missing_files import MissingFiles, set_aside

#: A small model fixes one cell for each request.
MAX_PROMPTS = 8
ERROR_CHARACTERS = 300
LOADING = "%load_ext jupyter_agent"


@dataclass
class _Pass:
    #: The id and source of each code cell, in order, as the pass found them.
    code: list[tuple[str, str]]
    failed: str = ""
    error: str = ""
    #: Why, by the cell's id.
    not_run: dict[str, str] = field(default_factory=dict)
    is_complete: bool = False


class Takeover(CallingRunner):
    works_on_copy = True

    def __init__(
        self, notebook: NotebookNode, folder: Path, *, line: str, request: str, **options: Any
    ) -> None:
        """`line` is the first line of each prompt."""
        super().__init__(notebook, folder, **options)
        self._folder, self._line, self._request = folder, line, request
        self._inherited: list[Cell] = deepcopy(notebook.cells)
        self._missing = MissingFiles(folder, self._inherited)
        self._own_files: set[str] = set()
        #: The ids of the prompts that were added, and of the cell that loads the magics for them.
        self._added: set[str] = set()
        self._failures_shown: list[tuple[str, str]] = []
        self._pass = _Pass([])
        self._may_ask = True
        #: Why the model gave no answer, if it didn't.
        self._trouble = ""

    def take_over(self, flags: dict[str, str]) -> bool:
        """Returns whether the request was answered and the result was seen to run."""
        self.nb.metadata.pop("widgets", None)
        self._clear_outputs()
        try:
            self.run(own_kernel=True, flags=flags)
            while self._needs_a_pass():
                self._progress("Running the notebook again from the top, in a new kernel.")
                self.run(own_kernel=True, flags=flags)
            if self._trouble and not self._added:
                raise AgentError(self._trouble)
        finally:
            runs = self._report()
        if self._trouble:
            self._progress(self._trouble)
        return runs and not self._trouble

    def process_message(
        self, msg: dict[str, Any], cell: NotebookNode, cell_index: int
    ) -> NotebookNode | None:
        if msg["msg_type"] == IOPUB_TYPE:
            self._own_files.update(msg["content"].get("created", ()))
        return super().process_message(msg, cell, cell_index)

    def _needs_a_pass(self) -> bool:
        return self._code() != self._pass.code

    def _code(self) -> list[tuple[str, str]]:
        cells = (c for c in self.nb.cells if c.cell_type == "code" and c.id not in self._added)
        return [(cell.id, cell.source) for cell in cells]

    def _clear_outputs(self) -> None:
        """A pass that fails must leave none of an earlier one's below the failure."""
        for cell in self._own_cells():
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None

    def _own_cells(self) -> list[NotebookNode]:
        """The notebook without this takeover's prompts, steps and answers."""
        runs = {marker_of(cell).get("run") for cell in self.nb.cells if cell.id in self._added}
        cells = (cell for cell in self.nb.cells if cell.id not in self._added)
        return [cell for cell in cells if marker_of(cell).get("run", "") not in runs]

    async def _run_cells(self) -> None:
        self._clear_outputs()
        if not any(LOADING in source for _, source in self._code()):
            await self._load_magics()  # Figures get their descriptions from it.
        await self._call("start_guarding", own_files=sorted(self._own_files))
        self._pass = found = _Pass(self._code())
        for cell_id, _ in found.code:
            await self._run_guarded(self.nb.cells[self._number_of(cell_id) - 1])
            if found.failed:
                break
        found.is_complete = True
        is_new_failure = found.failed and (found.failed, found.error) not in self._failures_shown
        is_wanted = is_new_failure or not self._failures_shown
        if is_wanted and self._may_ask and not self._missing.made_up():
            self._failures_shown.append((found.failed, found.error))
            self._may_ask = len(self._failures_shown) < MAX_PROMPTS
            await self._ask_model()

    async def _load_magics(self) -> None:
        assert self.kc is not None
        await self.async_wait_for_reply(self.kc.execute(LOADING, silent=True))

    async def _run_guarded(self, cell: NotebookNode) -> None:
        found, tags = self._pass, cell.metadata.get("tags", ())
        if is_prompt(cell.source) and not is_answered(cell):
            # Its flags and its request are somebody else's.
            found.not_run[cell.id] = "It is an open prompt or command."
        elif SKIP_TAG in tags and not is_prompt(cell.source):
            found.not_run[cell.id] = f"It has the tag `{SKIP_TAG}`."
        if is_prompt(cell.source) or SKIP_TAG in tags or not cell.source.strip():
            return
        self._missing.note_reads(cell.source)
        present, may_fail = self._missing.present(), RAISES_TAG in tags
        self.code_cells_executed += 1
        found.failed, found.error = cell.id, "It did not finish."  # Should the kernel die.
        ran = await self._call("run_guarded", source=cell.source, may_fail=may_fail)
        found.failed = found.error = ""
        if ran["status"] == "stopped" or self._interrupted:
            raise AgentError("Stopped.")
        self._own_files.update(ran["created"])
        made = {*map(Path, ran["created"])} | (self._missing.present() - present)
        self._missing.after_cell(cell, ran["error"], made)
        if ran["status"] == "refused":
            found.not_run[cell.id] = ran["error"]
            self._progress(f"{self._named(cell.id)} was not run. {ran['error']}")
            return
        cell.outputs, cell.execution_count = from_dict(ran["outputs"]), ran["count"]
        if ran["status"] == "ok" or (may_fail and ran["status"] == "error"):
            self._mark_answers(cell, [])
        else:
            found.failed, found.error = cell.id, ran["error"]
            self._progress(f"{self._named(cell.id)} fails: {_in_a_line(ran['error'])}")

    async def _ask_model(self) -> None:
        await self._load_magics()
        cells = [new_code_cell(f"{self._line}\n{self._request}{self._findings()}")]
        if not self._added:
            cells.insert(0, new_code_cell(LOADING))
        self.nb.cells += cells
        self._added |= {cell.id for cell in cells}
        files, code = set(self._own_files), set(self._code())
        try:
            await self._run_cell(len(self.nb.cells) - 1)
            written = [source for _, source in set(self._code()) - code]
            self._missing.after_steps(written, set(map(Path, self._own_files - files)))
        except AgentError as error:
            if self._interrupted:
                raise
            self._trouble, self._may_ask = str(error), False
            if not marker_of(self.nb.cells[self._number_of(cells[-1].id) - 1]):
                # It has done nothing, and Run All would ask it again.
                self._added -= {cell.id for cell in cells}
                self.nb.cells = [c for c in self.nb.cells if c.id not in {o.id for o in cells}]

    def _findings(self) -> str:
        """No error's text goes here, as a request is sent at every privacy level."""
        found, lines = self._pass, []
        if found.failed:
            timed_out = " It timed out." if found.error.startswith("Timed out") else ""
            lines.append(f"{name_of({'id': found.failed})} fails.{timed_out}")
        if found.not_run:
            names = ", ".join(name_of({"id": one}).removeprefix("@") for one in found.not_run)
            lines.append(f"Not run, and not to be fixed: {names}.")
        return "".join(f"\n\n{line}" for line in lines)

    def _named(self, cell_id: str) -> str:
        """By its number in the inherited notebook, which the user has at hand."""
        for number, cell in enumerate(self._inherited, 1):
            if cell["id"] == cell_id:
                return f"Cell {number} (`{first_line_of(cell['source'])}`)"
        return f"A new cell (`{first_line_of(dict(self._pass.code)[cell_id])}`)"

    def _report(self) -> bool:
        """Adds our own account to the notebook and to the answer. Returns whether it runs."""
        changes = list(differences(self._inherited, self._own_cells()))
        problems = self._made_up_files() or self._failure()
        problems += self._cells_not_run(has_failed=bool(problems))
        verdict = problems or ["Checked: the notebook ran from top to bottom in a new kernel."]
        verdict = [*self._made_up_steps(), *verdict]
        heading = (
            "Changes, with the cell numbers of the original:" if changes else "No cell was changed."
        )
        self._answer("\n".join(["", heading, *(f"- {one}" for one in changes), *verdict]))
        parts = ["### What the agent changed", heading]
        for change in changes:
            parts += [f"{change}.", fenced(change.diff, "diff") if change.diff else ""]
        source = "\n\n".join(filter(None, [*parts, *verdict]))
        self.nb.cells.append(new_markdown_cell(source))
        self.reached = {cell.id for cell in self.nb.cells}
        return not problems

    def _made_up_steps(self) -> list[str]:
        """The cell tools refuse such code. A step may have it, as for a simulation."""
        own = {cell.id for cell in self._own_cells()}
        known = "\n".join([self._request, *(cell["source"] for cell in self._inherited)])
        return [
            f"Warning: the agent's step `{first_line_of(source)}` has random or typed-in data."
            for cell_id, source in self._code()
            if cell_id not in own and makes_up_data("", source, known)
        ]

    def _made_up_files(self) -> list[str]:
        lines = [
            f"The notebook does not run on real data: `{_relative(path, self._folder)}` was "
            "missing, and the agent's own code created it. That file is now "
            f"`{set_aside(path).name}`, and the outputs were removed. Find the real file."
            for path in self._missing.made_up()
        ]
        if lines:
            self._clear_outputs()
        return lines

    def _failure(self) -> list[str]:
        found = self._pass
        if self._needs_a_pass() or not (found.is_complete or found.failed):
            return ["Not checked: the work ended before the notebook was run from the top."]
        if not found.failed:
            return []
        cause = f"{self._named(found.failed)} fails: `{_in_a_line(found.error)}`"
        return [f"The notebook did not run from top to bottom. {cause}"]

    def _cells_not_run(self, *, has_failed: bool) -> list[str]:
        reasons = self._pass.not_run
        lines = [f"{self._named(cell_id)} was not run. {why}" for cell_id, why in reasons.items()]
        if lines and not has_failed:
            lines.insert(0, "Not checked from top to bottom, though no cell failed.")
        if any(why.startswith("Refused") for why in reasons.values()):
            lines.append("If you trust that code, allow it with a rule or with `--approve none`.")
        return lines


def _in_a_line(error: str) -> str:
    return clipped(" ".join(masked(plain(error)).replace("`", "'").split()), ERROR_CHARACTERS)


def _relative(path: Path, folder: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path
