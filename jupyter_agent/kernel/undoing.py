"""`%agent undo`: the last run's variables, files, cells and part of the conversation."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from ..agent.deeds import TakenBack
from ..agent.recaps import without_run
from ..errors import AgentError
from ..notebook.edits import Edit, Outputs, Remove, Update
from ..notebook.metadata import SKIP_TAG, Cell, is_edited, own_marker
from ..notebook.outputs import display_data
from ..phrases import counted
from ..undo.summary import done_lines
from ..widgets.markup import final_bundle
from ..widgets.summary import Summary, from_json
from .conversation import Conversation
from .origin import Origin
from .past import PastRun
from .replacing import cells_written_by


def undo_last_run(conversation: Conversation, origin: Origin) -> list[str]:
    """Returns what to say of it."""
    past, memory = conversation.past, conversation.agent.memory
    run = _last_run(conversation, origin)
    cells = conversation.read_cells(origin) or []
    with conversation.agent._interrupts.listening():  # Half an undo would be worse than none.
        obstacles = past.obstacles(run)
        deeds = TakenBack(run.deeds)
        undone = run.journal.undo(conversation.executor.namespace, obstacles)
        past.drop(run, undone=True)
        memory.messages = without_run(memory.messages, run.id)
        written = cells_written_by({run.id}, run.prompt_id, cells)
        removed = [cell for cell in written if not is_edited(cell)]
        lines = done_lines(undone) + deeds.done_lines + deeds.left_lines + run.left_lines(undone)
        if removed:
            lines.insert(0, f"Removed {counted(len(removed), 'cell')}.")
        if len(written) > len(removed):
            lines.append("The run's cells that you edited were kept.")
        if run.prompt_id and not cells:
            lines.append("The notebook is out of reach here, so delete the run's code yourself.")
        prompts = [cell for cell in cells if own_marker(cell).get("run") == run.id]
        edits: list[Edit] = [Remove(op="remove", id=c["id"], source=c["source"]) for c in removed]
        edits += _reverted(run, cells, lines)
        for prompt in (cell for cell in prompts if cell["id"] == run.prompt_id):
            edits += _marked_undone(prompt, lines)
        conversation.edit(origin, edits)
    conversation.announce()
    return ["The last run was undone.", *lines]


def _last_run(conversation: Conversation, origin: Origin) -> PastRun:
    if not conversation.past.runs:
        raise AgentError(
            "There is nothing to undo. Only runs since the kernel started can be taken back."
        )
    run = conversation.past.runs[-1]
    if origin.details.get("run", run.id) != run.id:
        raise AgentError("Only the last run can be undone, and this is no longer the last.")
    if run.notebook and origin.notebook and run.notebook != origin.notebook:
        raise AgentError("The last run was in another notebook on this kernel. Undo it there.")
    return run


def _reverted(run: PastRun, cells: list[Cell], lines: list[str]) -> Iterator[Edit]:
    """Takes back the changes that she accepted, and adds to `lines` how that went."""
    sources = {cell["id"]: cell["source"] for cell in cells}
    for edit in reversed(run.edits):
        if sources.get(edit.cell_id) != edit.after:
            lines.append("Not restored: a cell that you have edited since the run changed it.")
            continue
        sources[edit.cell_id] = edit.before
        lines.append("Restored your cell as it was before the change, without running it.")
        change = edit.after, edit.before
        yield Update(op="update", id=edit.cell_id, source=change, execution_count=None, hers=True)
        yield Outputs(op="outputs", id=edit.cell_id, outputs=[], replace=True)


def _marked_undone(prompt: Cell, lines: list[str]) -> Iterator[Edit]:
    """The request stays for her to reword, and counts as done, so Run All doesn't ask it anew."""
    marker = own_marker(prompt)
    summary = replace(
        from_json(Summary, marker.get("summary")), stop_reason="undone", steps=0, warnings=""
    )
    marker = marker | {"answered": True, "undone": True, "summary": asdict(summary)}
    yield Update(
        op="update", id=prompt["id"], marker=marker, tags={SKIP_TAG: not is_edited(prompt)}
    )
    shown = display_data(final_bundle(summary, lines))
    yield Outputs(op="outputs", id=prompt["id"], outputs=[shown], replace=True)
