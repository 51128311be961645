"""`%agent undo`: the last run's variables, files, cells and part of the conversation."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from ...agent.actions import UndoneActions
from ...agent.cell_edits import Edit, Outputs, Remove, Update, display_data
from ...agent.cells import CellEdits
from ...agent.interrupts import Interrupts
from ...agent.recaps import without_run
from ...base.errors import AgentError
from ...base.metadata import SKIP_TAG, Cell, is_edited, own_marker
from ...base.settings import load_settings
from ...base.text import counted
from ...notebook.superseded import unmarking
from ...safety.undo.journal import Undone
from ...safety.undo.summary import done_lines
from ..widgets.markup import final_bundle
from ..widgets.summary import Summary, from_json
from .conversation import Conversation
from .flags import is_load
from .origin import Origin
from .past import PastRun
from .replacing import Replacement, cells_written_by, layout_for_new_run
from .reverting import reverting


def undo_last_run(conversation: Conversation, origin: Origin) -> list[str]:
    """Returns the lines to show to the user."""
    past, memory = conversation.past, conversation.agent.memory
    run = _last_run(conversation, origin)
    cells = conversation.read_cells(origin) or []
    with (interrupts := Interrupts()).listening():  # Half an undo would be worse than none.
        obstacles = past.obstacles(run)
        later = {code.strip() for code in past.code_since(run)}
        actions = UndoneActions(run.actions)
        undone = run.journal.undo(conversation.executor.namespace, obstacles)
        memory.messages = without_run(memory.messages, run.id)
        written = cells_written_by({run.id}, run.prompt_id, cells)
        removed = [cell for cell in written if not is_edited(cell)]
        edits: list[Edit] = []
        is_outdated = run.was_rebuilt or any(cell["source"].strip() in later for cell in removed)
        outcome = done_lines(undone), run.left_lines(undone)
        if is_outdated and removed and removed == written:
            outcome = _rebuilt(conversation, run, undone, cells, edits, interrupts) or outcome
        past.drop(run)
        done, left = outcome
        lines = done + actions.done_lines + actions.left_lines + left
        if removed:
            lines.insert(0, f"Removed {counted(len(removed), 'cell')}.")
        if len(written) > len(removed):
            lines.append("The run's cells that you edited were kept.")
        if run.prompt_id and not cells:
            lines.append("The notebook is out of reach here, so delete the run's code yourself.")
        prompts = [cell for cell in cells if own_marker(cell).get("run") == run.id]
        edits += reverting(run, cells, lines)  # First, as a cell may go back below a step.
        edits += [Remove(op="remove", id=c["id"], source=c["source"]) for c in removed]
        if unmarked := list(unmarking(cells, run.id)):
            edits += unmarked
            lines.append(f"No longer superseded: {counted(len(unmarked), 'earlier answer')}.")
        for prompt in (cell for cell in prompts if cell["id"] == run.prompt_id):
            edits += _marked_undone(prompt, lines)
        conversation.edit(origin, edits)
    conversation.announce()
    return ["The last run was undone.", *lines]


def _rebuilt(
    conversation: Conversation,
    run: PastRun,
    undone: Undone,
    cells: list[Cell],
    edits: list[Edit],
    interrupts: Interrupts,
) -> tuple[list[str], list[str]] | None:
    """For an outdated journal, as after Run All. Returns what was done and left, or None."""
    layout = layout_for_new_run(cells, 0, cells_written_by({run.id}, run.prompt_id, cells))
    replacement = Replacement(layout, None, conversation.past, conversation.executor)
    replacement.undone = undone
    writer = CellEdits()
    replayed: list[Edit] = []
    replayer = conversation.replayer(
        conversation.last_settings or load_settings(),
        interrupts,
        lambda event: replayed.extend(writer.edits(event)),
    )
    replayer.dialogue.respondent = lambda question: None  # So that nothing slow or risky runs.
    try:
        replacement.rebuild(replayer)
    except AgentError:
        replacement.undone = None
        replacement.reverse()
        return None
    conversation.executor.void(run.counts)
    replacement.catch_up(replayer, [])
    edits += replayed
    return replacement.notices, replacement.warnings + run.outside_lines()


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


def _marked_undone(prompt: Cell, lines: list[str]) -> Iterator[Edit]:
    """A request stays for the user to reword, and counts as done, so Run All doesn't ask it anew.

    A load has nothing to reword and calls no model, so running its cell loads the file again.
    """
    is_done = not is_load(prompt["source"])
    marker = own_marker(prompt)
    summary = replace(
        from_json(Summary, marker.get("summary")), stop_reason="undone", steps=0, warnings=""
    )
    marker = marker | {"answered": is_done, "undone": True, "summary": asdict(summary)}
    yield Update(
        op="update",
        id=prompt["id"],
        marker=marker,
        tags={SKIP_TAG: is_done and not is_edited(prompt)},
    )
    shown = display_data(final_bundle(summary, lines))
    yield Outputs(op="outputs", id=prompt["id"], outputs=[shown], replace=True)
