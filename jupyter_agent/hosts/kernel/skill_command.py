"""`%agent skills`: the list, and saving the last run as one."""

from collections.abc import Callable
from functools import partial
from textwrap import shorten

from ...agent.cells import cells_of
from ...base import project
from ...base.errors import AgentError, UsageError
from ...base.metadata import RAISES_TAG, Cell, is_answered, own_marker
from ...base.secrets import masked
from ...base.text import counted
from ...data.describe import is_frame
from ...features.skills.library import SHIPPED
from ...features.skills.saving import check_name, save, template, without_edits
from .context import next_settings
from .conversation import Conversation
from .flags import request_in
from .origin import Origin
from .prompt_run import around

USAGE = "%agent skills [save NAME [--project]]"
DESCRIPTION_CHARACTERS = 200
NO_RUN = "There is no finished run to save. Ask with %%agent first, and save in a cell below it."

Once = Callable[[Callable[[Origin], list[str]]], None]


def skills_command(conversation: Conversation, arguments: str, once: Once) -> None:
    """`once` does its work unless the cell has done it before."""
    words = [word for word in arguments.split() if word != "--project"]
    if not arguments:
        return print(*_listing(conversation), sep="\n")
    if len(words) != 2 or words[0] != "save":
        raise UsageError(f"Usage: {USAGE}. To use a skill, start a cell with %%agent --skill NAME.")
    check_name(words[1])
    once(partial(_save, conversation, words[1], "--project" in arguments.split()))


def _listing(conversation: Conversation) -> list[str]:
    shelf = conversation.agent._skills.library.shelf(next_settings(conversation, [], {}))
    lines = []
    for name, skill in sorted(shelf.skills.items()):
        place = "built in" if skill.path.is_relative_to(SHIPPED) else str(skill.path.parent)
        lines += [f"{name} ({place})", f"    {shorten(skill.description, DESCRIPTION_CHARACTERS)}"]
        if skill.steps and skill.steps.inputs:
            lines.append(f"    Inputs: {', '.join(skill.steps.inputs)}")
    own = project.user_folder() / "skills"
    return [*lines, "", f"Use one with %%agent --skill NAME. Yours go in {own}.", *shelf.faults]


def _save(conversation: Conversation, name: str, in_project: bool, origin: Origin) -> list[str]:
    cells = conversation.read_cells(origin)
    above = around(origin.cell["id"], cells or [])[0]
    request, sources = _run_in(above) if cells else _run_in_kernel(conversation)
    sources, edited = without_edits(sources)
    if not sources:
        why = "only edited files, which a skill doesn't repeat" if edited else "left no code"
        raise AgentError(f"The last run {why}, so there are no steps to save.")
    variables = conversation.executor.variables()
    made = template(sources, variables, [n for n, value in variables.items() if is_frame(value)])
    home = project.project_root() / project.FOLDER if in_project else project.user_folder()
    save(folder := home / "skills" / name, request, made)
    lines = [
        f"Saved the request and {counted(len(made.steps), 'step')} in {folder}.",
        f"Use it with %%agent --skill {name}. The model that you use then is sent its text.",
    ]
    if made.frames:
        lines.append(f"To run it on another frame than {', '.join(made.frames)}, name that one.")
    if made.fixed:
        lines.append(f"Its steps need these variables: {', '.join(made.fixed)}.")
    if made.overwrites:
        lines.append(f"Its steps overwrite these frames: {', '.join(made.overwrites)}.")
    if edited:
        lines.append(
            f"The edits of {', '.join(edited)} are not saved. The steps will use whatever is there."
        )
    if any(masked(text, variables) != text for text in (request, *sources)):
        lines.append("It seems to hold a password or a key. Take that out before you share it.")
    if in_project:
        lines += filter(None, [project.passed_over("skills", next_settings(conversation, [], {}))])
    return lines


def _run_in(cells: list[Cell]) -> tuple[str, list[str]]:
    """From the cells, so that her corrections count, and a restart does no harm."""
    prompts = [c for c in cells if request_in(c["source"]) and not own_marker(c).get("undone")]
    if not prompts or not is_answered(prompts[-1]):
        raise AgentError(NO_RUN)
    step = own_marker(prompts[-1])["run"], "step"
    steps = [c for c in cells if (own_marker(c).get("run"), own_marker(c).get("role")) == step]
    steps = [cell for cell in steps if cell["cell_type"] == "code"]
    # A step that failed and was kept would end the skill's sequence every time.
    sources = [c["source"] for c in steps if c["source"].strip() and not c.get("error")]
    return request_in(prompts[-1]["source"]), sources


def _run_in_kernel(conversation: Conversation) -> tuple[str, list[str]]:
    run = conversation.past.runs[-1] if conversation.past.runs else None
    messages = [m for m in conversation.agent.memory.messages if run and m.run == run.id]
    if not run or not messages or messages[-1].failed:
        raise AgentError(NO_RUN)
    # The shell's and the editor's steps are in the record, and not in the kernel's history.
    if cells := cells_of(event for event in conversation.agent._events if event.run == run.id):
        steps = (cell for cell in cells if cell["cell_type"] == "code")
        working = (c for c in steps if RAISES_TAG not in c["metadata"].get("tags", ()))
        return messages[0].content, [cell["source"] for cell in working]
    inputs = conversation.executor.inputs()
    return messages[0].content, [inputs[count] for count in sorted(filter(None, run.counts))]
