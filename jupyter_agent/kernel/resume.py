"""Rebuilding the conversation from the notebook's cells, after a restart."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from ..agent.messages import Message, ToolCall, said
from ..agent.observations import observation
from ..notebook.metadata import Cell, is_answered, is_edited, own_marker, remarks_of
from ..notebook.protocol import OUTLINE_OUTPUT_CHARACTERS
from ..privacy.level import levels_of_runs
from .flags import lone_command, request_in
from .names import globals_made_by


def unseen_turns(above: Sequence[Cell], seen: Container[str]) -> list[Message]:
    """The runs in these cells that this kernel knows nothing of, back to the last reset."""
    runs: dict[str, list[Cell]] = defaultdict(list)
    for cell in above:
        run = own_marker(cell).get("run")
        if lone_command(cell["source"]) == "reset" and is_answered(cell):
            runs.clear()
        elif run and run not in seen:
            runs[run].append(cell)
    levels = dict(levels_of_runs(above))
    return [
        replace(m, run=run, privacy=levels[run])
        for run, cells in runs.items()
        for m in _turn(cells)
    ]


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
        output = step.get("output", "")
        output += "\n[... cut ...]" if len(output) >= OUTLINE_OUTPUT_CHARACTERS else ""
        output = observation(output, len(output)).strip()
        yield Message("tool", output or "(no output)", tool_call_id=call_id)
    answer = "\n\n".join(_as_written(cell) for cell in by_role["answer"]).strip()
    yield Message("assistant", answer or "(This run ended with no answer.)", failed=not answer)


def _as_written(answer: Cell) -> str:
    from ..tracing import unmarked

    return unmarked(answer["source"])
