"""What the model learns from the notebook's cells.

After a restart, the cells of earlier runs become the conversation again. Cells that are no part of
the conversation are reported to the model as news.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

from ...agent.messages import Message, ToolCall, said
from ...agent.observations import observation
from ...analyst.tools.load_data import as_news
from ...base.metadata import Cell, is_answered, is_edited, is_prompt, own_marker, remarks_of
from ...code.names import globals_made_by
from ...notebook.protocol import OUTLINE_OUTPUT_CHARACTERS
from ...safety.privacy.level import levels_of_runs
from .flags import is_load, lone_command, request_in


def news_in_notebook(above: Sequence[Cell], known_runs: Iterable[str]) -> list[Cell]:
    """The user's cells, `%agent load`'s, and the agent's if they or their prompt were edited."""
    news: list[Cell] = []
    turns, loads = set(known_runs), set()
    for cell in above:
        marker = own_marker(cell)
        untouched = marker and not is_edited(cell)
        if marker and is_load(cell["source"]):
            loads.add(marker["run"])
        elif untouched and marker["run"] in loads:
            news += as_news(cell["id"], cell["source"])
        elif untouched and marker.get("role") == "prompt":
            turns.add(marker["run"])
        elif not (untouched and marker["run"] in turns) and not _is_agent_cell(cell["source"]):
            news.append(cell)
    return news


def news_in_history(
    inputs: Sequence[str], steps: Container[int], loads: Container[int | None]
) -> list[Cell]:
    """Where the notebook can't be read, what the user has run is the next best thing.

    `steps` are the execution counts of all our cells, and `loads` those of `%agent load`'s.
    """
    cells: list[Cell] = []
    for count, source in enumerate(inputs):
        if count in loads:
            cells += as_news(f"In[{count}]", source)
        elif count not in steps and not _is_agent_cell(source):
            cells.append({"id": f"In[{count}]", "cell_type": "code", "source": source})
    return cells


def _is_agent_cell(source: str) -> bool:
    return is_prompt(source) or source.strip() == "%load_ext jupyter_agent"


def unseen_turns(above: Sequence[Cell], seen: Container[str]) -> list[Message]:
    """The runs in these cells that this kernel knows nothing of, back to the last reset."""
    runs: dict[str, list[Cell]] = defaultdict(list)
    for cell in above:
        run = own_marker(cell).get("run")
        if run and lone_command(cell["source"]) == "reset" and is_answered(cell):
            runs.clear()
        elif run and run not in seen:
            runs[run].append(cell)
    levels = dict(levels_of_runs(above)) if runs else {}
    return [
        replace(m, run=run, privacy=levels[run])
        for run, cells in runs.items()
        for m in _turn(cells)
    ]


def has_saved_results(above: Sequence[Cell], runs: Container[str]) -> bool:
    """Whether the turns of these runs have outputs that an earlier kernel made."""
    steps = (cell for cell in above if own_marker(cell).get("role") == "step")
    return any(cell.get("saved_output") and own_marker(cell)["run"] in runs for cell in steps)


def names_made_in(cells: Sequence[Cell]) -> list[str]:
    code = (cell["source"] for cell in cells if cell["cell_type"] == "code")
    return list(dict.fromkeys(name for source in code for name in globals_made_by(source)))


def _turn(cells: Sequence[Cell]) -> Iterator[Message]:
    by_role = defaultdict(list)
    for cell in cells:
        by_role[str(own_marker(cell).get("role"))].append(cell)
    # What an edited prompt says now is not what these cells answer.
    prompts = [request_in(cell["source"]) for cell in by_role["prompt"] if not is_edited(cell)]
    if not any(prompts):
        return
    yield said("user", prompts[0])
    yield from (said("user", text) for text in remarks_of(by_role["prompt"][0]))
    for step in (cell for cell in by_role["step"] if cell["cell_type"] == "code"):
        call_id = hashlib.sha256(step["id"].encode()).hexdigest()[:9]
        arguments = json.dumps({"code": step["source"]}, ensure_ascii=False)
        yield Message("assistant", tool_calls=(ToolCall(call_id, "python", arguments),))
        output = step.get("saved_output") or step.get("output", "")
        if len(output) >= OUTLINE_OUTPUT_CHARACTERS:
            output += "\n[... cut ...]"
        output = observation(output, len(output)).strip()
        yield Message("tool", output or "(no output)", tool_call_id=call_id)
    from ...notebook.tracing import unmarked

    answer = "\n\n".join(unmarked(cell["source"]) for cell in by_role["answer"]).strip()
    yield Message("assistant", answer or "(This run ended with no answer.)", failed=not answer)
