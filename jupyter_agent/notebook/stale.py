"""Marking an answer as stale when its inputs change. `stale.ts` mirrors `after_rerun`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..agent.cell_edits import Update, append_outputs
from ..agent.observations import PLOTLY_MIME, is_figure, outputs_as_text
from ..base.markdown import split_code
from ..base.metadata import Cell, Output, is_edited, own_marker, source_hash

ASKED_AGAIN = "> **Stale:** a prompt above was asked again after this answer was written.\n\n"
RAN_AGAIN = "> **Stale:** a cell was run again, and no longer shows a number in this answer.\n\n"
RESULT_CHANGED = "> **Stale:** a result has changed since this answer was written from it.\n\n"
NOT_RUN = (
    "> **Stale:** the parameters have changed, and this answer's cells have not run since.\n\n"
)

_NOTICE = re.compile(r"(?m)^> \*\*Stale:\*\* .*\n*")
_WORD = re.compile(r"[^\W\d_]\w+")


def is_stale(answer: Cell) -> bool:
    """A user who has corrected an answer by hand says so by deleting the notice."""
    return own_marker(answer).get("role") == "answer" and bool(_NOTICE.search(answer["source"]))


def without_notices(source: str) -> str:
    return _NOTICE.sub("", source)


def after_asking_again(answers: Iterable[Cell]) -> Iterator[Update]:
    for answer in answers:
        if ASKED_AGAIN not in answer["source"]:
            yield _rewritten(answer, ASKED_AGAIN + answer["source"])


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
            yield _with_changes(answer, outdated=outdated)


def after_new_output(answer: Cell, cell: Cell, earlier: Sequence[Output]) -> Iterator[Update]:
    """For what `after_rerun` can't watch. It takes the cell's `earlier` outputs to notice that.

    The answer is stale until the cell shows those again.
    """
    marker = own_marker(answer)
    changed = dict(_stored(marker, "changed_outputs", dict))
    before, now = result_text(earlier), result_text(cell["outputs"])
    if now is None or cell["id"] in _stored(marker, "outdated", list):
        return
    if changed.get(cell["id"]) == source_hash(now):
        del changed[cell["id"]]
    elif cell["id"] not in changed and before and _rests_on_change(answer, cell["id"], before, now):
        changed[cell["id"]] = source_hash(before)
    else:
        return
    yield _with_changes(answer, changed_outputs=changed)


def after_new_values(answer: Cell, variables: list[str]) -> Iterator[Update]:
    """`variables` no longer have a number that the answer took from them, and from no cell."""
    if variables != _stored(own_marker(answer), "changed_variables", list):
        yield _with_changes(answer, changed_variables=variables)


def awaiting_run(answer: Cell, *, waits: bool) -> Iterator[Update]:
    """From the change of a parameter until its cells have run, which a failure may prevent."""
    if waits != (NOT_RUN in answer["source"]):
        source = answer["source"].replace(NOT_RUN, "", 1)
        yield _rewritten(answer, NOT_RUN + source if waits else source)


def _rests_on_change(answer: Cell, cell_id: str, before: str, now: str) -> bool:
    from .tracing import unmarked
    from .tracing.markdown import links_in
    from .tracing.staleness import numbers_in

    marker, source = own_marker(answer), without_notices(answer["source"])
    lost_numbers = set(numbers_in(before)) - set(numbers_in(now))
    # A number from a chart's table has a link, but no entry that says what to look for.
    watched = any(
        isinstance(entry, dict) and entry.get("cell") == cell_id
        for entry in _stored(marker, "traced", list)
    )
    is_linked = any(cell == cell_id for _, cell in links_in(source))
    if lost_numbers and (marker.get("untraced") or (is_linked and not watched)):
        return True
    # Tracing passes over code blocks, and a small model's answer is one.
    quoted = "\n".join(text for text, is_code in split_code(source) if is_code)
    lost_words = set(_WORD.findall(before)) - set(_WORD.findall(now))
    return bool(
        lost_numbers.intersection(numbers_in(quoted))
        or (_lines(before) - _lines(now)) & _lines(quoted)
        or lost_words.intersection(_WORD.findall(unmarked(source)))
    )


def _lines(text: str) -> set[str]:
    return {" ".join(line.split()) for line in text.split("\n")} - {""}


def _stored(marker: dict[str, Any], name: str, kind: type) -> Any:
    return marker[name] if isinstance(marker.get(name), kind) else kind()


def _with_changes(answer: Cell, **fields: object) -> Update:
    marker = own_marker(answer) | fields
    source = answer["source"].replace(RAN_AGAIN, "", 1).replace(RESULT_CHANGED, "", 1)
    if marker.get("outdated"):
        source = RAN_AGAIN + source
    elif marker.get("changed_outputs") or marker.get("changed_variables"):
        source = RESULT_CHANGED + source
    return _rewritten(answer, source, **fields)


def result_text(outputs: Sequence[Output]) -> str | None:
    """Without warnings, and the same however the kernel has split what was printed."""
    results: list[Output] = []
    append_outputs(results, (output for output in outputs if output.get("name") != "stderr"))
    return output_text(results)


def output_text(outputs: Sequence[Output]) -> str | None:
    """None where a figure has no description, as in a kernel that hasn't loaded this package."""
    for output in outputs:
        is_described = "alt" in output.get("metadata", {}) or PLOTLY_MIME in output.get("data", {})
        if is_figure(output) and not is_described:
            return None
    return outputs_as_text(outputs)


def _rewritten(answer: Cell, source: str, **fields: object) -> Update:
    marker = own_marker(answer) | fields | {"stale": bool(_NOTICE.search(source))}
    if not is_edited(answer):
        marker["hash"] = source_hash(source)
    return Update(op="update", id=answer["id"], source=(answer["source"], source), marker=marker)
