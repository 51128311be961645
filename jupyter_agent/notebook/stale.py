"""Marking an answer as stale when its inputs change. `stale.ts` mirrors `after_rerun`."""

from collections.abc import Iterable, Iterator, Sequence

from ..agent.cell_edits import Update
from ..agent.observations import PLOTLY_MIME, is_figure, outputs_as_text
from ..base.metadata import Cell, Output, is_edited, own_marker, source_hash

ASKED_AGAIN = "> **Stale:** a prompt above was asked again after this answer was written.\n\n"
RAN_AGAIN = "> **Stale:** a cell was run again, and no longer shows a number in this answer.\n\n"


def after_asking_again(answers: Iterable[Cell]) -> Iterator[Update]:
    for answer in answers:
        if ASKED_AGAIN not in answer["source"]:
            yield _rewritten(answer, ASKED_AGAIN + answer["source"], stale=True)


def after_rerun(cells: Iterable[Cell], cell_id: str, outputs: Sequence[Output]) -> Iterator[Update]:
    """An answer is stale for as long as one of its cells lacks a traced number."""
    for answer in cells:
        marker = own_marker(answer)
        traced = marker.get("traced")
        entries = traced if isinstance(traced, list) else ()
        if not any(isinstance(entry, dict) and entry.get("cell") == cell_id for entry in entries):
            continue
        from .tracing import no_longer_shown

        before = marker["outdated"] if isinstance(marker.get("outdated"), list) else []
        text = output_text(outputs)
        is_gone = text is not None and bool(no_longer_shown(traced, cell_id, text))
        if is_gone != (cell_id in before):
            outdated = [*before, cell_id] if is_gone else [c for c in before if c != cell_id]
            source = answer["source"].replace(RAN_AGAIN, "", 1)
            if outdated:
                source = RAN_AGAIN + source
            stale = bool(outdated) or ASKED_AGAIN in source
            yield _rewritten(answer, source, stale=stale, outdated=outdated)


def output_text(outputs: Sequence[Output]) -> str | None:
    """None where a figure has no description, as in a kernel that hasn't loaded this package."""
    for output in outputs:
        is_described = "alt" in output.get("metadata", {}) or PLOTLY_MIME in output.get("data", {})
        if is_figure(output) and not is_described:
            return None
    return outputs_as_text(outputs)


def _rewritten(answer: Cell, source: str, **fields: object) -> Update:
    marker = own_marker(answer) | fields
    if not is_edited(answer):
        marker["hash"] = source_hash(source)
    return Update(op="update", id=answer["id"], source=(answer["source"], source), marker=marker)
