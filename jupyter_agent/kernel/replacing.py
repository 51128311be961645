"""Taking a prompt's earlier run back, so that asking again starts from the same state."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from ..agent.deeds import TakenBack
from ..errors import UsageError
from ..notebook.metadata import Cell, is_edited, own_marker
from ..undo.bindings import Names
from ..undo.journal import Undone
from ..undo.reading import read
from .names import read_and_bound
from .origin import Origin
from .past import Past, PastRun

EDITED_CELLS_KEPT = "Cells of the earlier run that you edited were kept."


@dataclass
class Replacement:
    """What a new run replaces."""

    cells: list[Cell] = field(default_factory=list)
    #: The earlier run's steps, whether they are replaced or not.
    steps: list[Cell] = field(default_factory=list)
    stale_answers: list[Cell] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    run: PastRun | None = None
    undone: Undone | None = None
    deeds: TakenBack = field(default_factory=lambda: TakenBack(()))


def cells_written_by(runs: Container[str | None], prompt_id: str, cells: list[Cell]) -> list[Cell]:
    # By prompt too: a run whose kernel died in its first step has left no mark on the prompt.
    return [
        cell
        for cell in cells
        if (marker := own_marker(cell))
        and marker.get("role") != "prompt"
        and (marker["run"] in runs or marker.get("prompt") == prompt_id)
    ]


def take_back(
    runs: Container[str | None],
    origin: Origin,
    above: list[Cell],
    below: list[Cell],
    past: Past,
    namespace: Names,
) -> Replacement:
    """`runs` are the prompt's earlier ones, as the kernel and as the notebook know them."""
    run, marker = past.find(runs), own_marker(origin.cell)
    replacement = Replacement(run=run)
    is_last = run is not None and run is past.runs[-1]
    if run and run.edits:
        replacement.notices.append("The earlier run's changes to your cells were kept.")
    elif run:
        obstacles = past.obstacles(run)
        if is_last or not (obstacles.changed or obstacles.used):
            replacement.deeds = TakenBack(run.deeds)
            replacement.undone = run.journal.undo(namespace, obstacles)
            replacement.notices += replacement.deeds.left_lines + run.left_lines(replacement.undone)
    if marker and not is_last and not marker.get("undone"):
        replacement.stale_answers = [
            cell
            for cell in below
            if own_marker(cell).get("role") == "answer" and own_marker(cell)["run"] not in runs
        ]
    if replacement.stale_answers:
        replacement.notices.append(
            "Later prompts may build on the earlier run, so the answers below are marked as stale."
        )
    if not replacement.undone and (run or replacement.stale_answers):
        what = "variables and other changes" if run and run.deeds else "variables"
        replacement.notices.append(f"The earlier run's {what} were not taken back.")
    written = cells_written_by(runs, origin.cell["id"], above + below)
    replacement.cells = [cell for cell in written if not is_edited(cell)]
    replacement.steps = [cell for cell in written if cell["cell_type"] == "code"]
    if len(written) > len(replacement.cells):
        replacement.notices.append(EDITED_CELLS_KEPT)
    if marker and not origin.writes_cells:
        replacement.notices.append(
            "Without the JupyterLab extension, the earlier run's cells and this cell's "
            "skip-execution tag stay. Delete them by hand."
        )
    return replacement


def refreshing(origin: Origin, cells: list[Cell]) -> tuple[list[Cell], Replacement]:
    """The steps to run again where they stand, and the answer to replace."""
    run = own_marker(origin.cell).get("run")
    written = cells_written_by({run}, origin.cell["id"], cells) if run else []
    # A result's binding is part of the answer, and would only bring the old value back.
    old = [c for c in written if own_marker(c).get("role") == "answer" or "binds" in own_marker(c)]
    steps = [cell for cell in written if cell["cell_type"] == "code" and cell not in old]
    if not steps or not origin.writes_cells:
        raise UsageError(
            "--refresh runs an answered prompt's cells again, and none are within reach. "
            "Use --again."
        )
    answers = [cell for cell in old if not is_edited(cell)]
    return steps, Replacement(cells=answers, steps=steps[:])


def changed_by(steps: Iterable[str], variables: Names) -> set[str]:
    """The variables that were there before these steps, and that they seem to change."""
    changed, made = set[str](), set[str]()
    for source in steps:
        needed, bound = read_and_bound(source)
        changed |= needed & (bound | read(source, variables).written) - made
        made |= bound - needed
    return changed & variables.keys()
