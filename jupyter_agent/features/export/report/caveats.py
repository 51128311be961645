"""What a reader must know before acting on an answer."""

import re
from collections.abc import Container, Iterator

from ....base.metadata import own_marker
from .answers import Answer

STALE = "Out of date: the analysis has changed since this was written, so its numbers may be wrong."
# These warnings are about the user's variables, and say nothing of the result.
_ABOUT_THE_KERNEL = re.compile(
    r"This run overwrote|This uses .* no cell above|This used .* Run All|Nobody could be asked"
)


def caveats_of(answer: Answer, superseded: Container[str]) -> Iterator[str]:
    """Plain sentences, with `backticks` around names."""
    if answer.is_stale:
        yield STALE
    yield from filter(None, (str(one.get("text") or "") for one in answer.entries("findings")))
    if answer.untraced:
        yield f"No computed result shows {'; '.join(answer.untraced)}. Check before use."
    elif answer.has_marks:
        yield "No computed result shows the marked numbers. Check them before use."
    if answer.marker.get("unconfirmed"):
        yield "It was written for earlier data. Its numbers hold, but its words were not checked."
    if any(own_marker(step).get("unconfirmed") for step in answer.steps):
        yield "The title of one of its charts was written for earlier data."
    if answer.was_edited:
        yield "It was edited after its numbers were traced, and the edits were not checked."
    if answer.lacks_outputs:
        yield "Results that its numbers came from are no longer in the notebook."
    elif old := [text for text, cell in answer.links if cell in superseded]:
        yield f"It cites {'; '.join(dict.fromkeys(old))} from work that was later replaced."
    summary = answer.prompt.get("summary")
    if not isinstance(summary, dict):
        return
    if summary.get("stop_reason") == "step_limit":
        yield "The analysis reached its limit of steps, so it may be incomplete."
    for warning in filter(None, str(summary.get("warnings") or "").split("\n")):
        if not _ABOUT_THE_KERNEL.match(warning):
            yield warning
