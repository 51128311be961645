"""What "Continue" takes from the prompt whose plan it goes on with, and what it leaves there."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...agent.cell_edits import Edit, Update
from ...agent.options import Flags
from ...agent.plan import asks_to_go_on
from ...base.errors import UsageError
from ...base.metadata import SKIP_TAG, Cell, is_edited, own_marker
from .flags import Prompt, parse_prompt, request_in


def with_inherited_flags(prompt: Prompt, above: Sequence[Cell]) -> Prompt:
    """Not the model or the approvals, as she may never have run that prompt herself."""
    prompts = [c for c in above if request_in(c["source"]) and not own_marker(c).get("undone")]
    planned = next((cell for cell in reversed(prompts) if "plan" in own_marker(cell)), None)
    if not planned or prompt.flags != Flags():
        return prompt
    plan = own_marker(planned)["plan"]
    is_open = isinstance(plan, dict) and plan.get("status") != "done"
    if is_open and asks_to_go_on(prompt.text, is_next=planned is prompts[-1]):
        with suppress(UsageError):
            line, _, body = planned["source"].lstrip().removeprefix("%%agent").partition("\n")
            earlier = parse_prompt(line, body)
            limits = {k: v for k, v in earlier.settings.items() if k in ("max_steps", "timeout")}
            flags = replace(earlier.flags, skill="")
            return replace(prompt, flags=flags, settings=limits | prompt.settings)
    return prompt


def marked_continued(run: str, cells: Iterable[Cell]) -> Iterator[Edit]:
    """A prompt whose plan was taken up counts as answered, or Run All would start it anew."""
    for cell in cells:
        marker = own_marker(cell)
        if marker.get("role") == "prompt" and marker["run"] == run and not is_edited(cell):
            marker = marker | {"answered": True, "continued": True}
            yield Update(op="update", id=cell["id"], marker=marker, tags={SKIP_TAG: True})
