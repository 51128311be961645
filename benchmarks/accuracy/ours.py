"""Puts a question to our agent: in a new notebook and kernel, as `jupyter agent run` would."""

import json
import shlex
import time
from itertools import dropwhile
from pathlib import Path

from nbclient.exceptions import CellTimeoutError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

import jupyter_agent
from jupyter_agent.agent.findings import without_findings
from jupyter_agent.base.errors import AgentError
from jupyter_agent.base.metadata import marker_of
from jupyter_agent.notebook.files import write_notebook
from jupyter_agent.notebook.runner import NotebookRunner
from jupyter_agent.notebook.tracing.markdown import unmarked

from .endpoint import METER, metered
from .questions import Question, digest
from .scoring import Outcome

_METERING = "__import__('runpy').run_path({meter!r})['install']({log!r})"
# A kernel pays for these once, and not for each question. A peer's imports aren't timed either.
_IMPORTS = "__import__('jupyter_agent').GeneralAgent"
_READING = "import dataclasses, json\nprint(json.dumps(dataclasses.asdict(result), default=str))"


def code_digest() -> str:
    files = sorted(Path(jupyter_agent.__file__).parent.rglob("*.py"))
    return digest(b"".join(file.read_bytes() for file in files))


def ask(
    questions: list[Question], folder: Path, keep: Path, seconds: int, *, imported: bool = True
) -> list[Outcome]:
    """Asks them in one conversation. Their table is in `folder`, and `keep` gets the notebook."""
    setup, prompts, reading = _cells(questions)
    notebook = new_notebook(cells=[setup, *prompts, *reading])
    log, began, ended, failure = folder.with_name("calls.jsonl"), {}, {}, ""
    runner = NotebookRunner(notebook, folder, answer=len, progress=len, save=lambda reached: None)

    async def before(cell: NotebookNode, **_: object) -> None:
        if cell.id == setup.id:  # Not as a cell, which the model would be shown.
            code = _METERING.format(meter=str(METER), log=str(log)) + f"\n{_IMPORTS}" * imported
            reply = await runner.async_wait_for_reply(runner.kc.execute(code, silent=True))
            if reply["content"]["status"] != "ok":
                raise RuntimeError(f"The meter failed: {reply['content']['evalue']}")
        began[cell.id] = time.time()

    runner.on_cell_start = before
    runner.on_cell_executed = lambda cell, **_: ended.update({cell.id: time.time()})
    runner.timeout, runner.allow_errors = seconds, True
    try:
        runner.run(own_kernel=True, flags={})
    except CellTimeoutError:
        failure = f"No answer in {seconds} s."
    except AgentError as error:
        if runner._interrupted:
            raise KeyboardInterrupt from None
        failure = str(error)
    finally:
        write_notebook(notebook, keep.with_suffix(".ipynb"))

    cells = {cell.id: cell for cell in notebook.cells}
    if setup.id not in ended or _errors(cells[setup.id]):
        raise AgentError(f"The first cell of {keep.with_suffix('.ipynb')} failed. {failure}")
    outcomes = []
    for prompt in prompts:
        start = began.get(prompt.id, time.time())
        outcome = metered(log, start, ended.get(prompt.id, min(time.time(), start + seconds)))
        _read_run(outcome, [*dropwhile(lambda c, id=prompt.id: c.id != id, notebook.cells)])
        outcome.warnings += [failure] * (prompt.id not in ended)
        outcomes.append(outcome)
    for cell in (cells[cell.id] for cell in reading):
        if outcomes[-1].answer and cell.outputs and not _errors(cell):
            outcomes[-1].fields = json.loads("".join(output.text for output in cell.outputs))
    return outcomes


def _cells(
    questions: list[Question],
) -> tuple[NotebookNode, list[NotebookNode], list[NotebookNode]]:
    question = questions[0]
    setup, flags = ["%load_ext jupyter_agent"], ""
    if question.by_file:
        flags += f" --data {shlex.quote(question.file.name)}"
    else:
        setup.append(question.loading)
    if question.fields:
        # One type for all, so that the class gives away nothing but the names.
        fields = "".join(f"\n    {name}: float | str" for name in question.fields)
        setup.append(f"from dataclasses import dataclass\n\n\n@dataclass\nclass Answer:{fields}")
        flags += " --returns Answer"
    prompts = [new_code_cell(f"%%agent{flags}\n{each.prompt}") for each in questions]
    reading = [new_code_cell(_READING)] if question.fields else []
    return new_code_cell("\n".join(setup)), prompts, reading


def _read_run(outcome: Outcome, cells: list[NotebookNode]) -> None:
    """From the prompt's cell, which is the first, and those that its run wrote."""
    prompt = marker_of(cells[0])
    summary = prompt.get("summary", {})
    outcome.warnings += [*_errors(cells[0]), *summary.get("warnings", "").splitlines()]
    if summary.get("stop_reason", "answered") != "answered":
        outcome.warnings.append(f"It ended with: {summary['stop_reason']}.")
    for cell in cells[1:]:
        marker = marker_of(cell)
        if not marker or marker["run"] != prompt.get("run"):
            continue
        if marker["role"] == "answer":
            outcome.answer = unmarked(without_findings(cell.source)).replace(
                r"<span>\$</span>", "$"
            )
            outcome.warnings += [f"Check: {one['text']}" for one in marker.get("findings", ())]
            outcome.warnings += [f"Not traced: {number}" for number in marker.get("untraced", ())]


def _errors(cell: NotebookNode) -> list[str]:
    return [f"{o.ename}: {o.evalue}" for o in cell.outputs if o.output_type == "error"]
