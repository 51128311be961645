"""`%agent skills`: the list, and saving the last run as one."""

from collections.abc import Callable
from functools import partial
from textwrap import shorten

from .. import project
from ..data.describe import is_frame
from ..data.masking import masked
from ..errors import AgentError, UsageError
from ..notebook.metadata import Cell, is_answered, own_marker
from ..skills.library import SHIPPED
from ..skills.saving import check_name, save, template
from ..widgets.summary import counted
from .context import next_settings
from .conversation import Conversation
from .course import around
from .flags import request_in
from .origin import Origin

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
    if not sources:
        raise AgentError("The last run left no code, so there are no steps to save.")
    variables = conversation.executor.variables()
    made = template(sources, variables, [n for n, value in variables.items() if is_frame(value)])
    home = project.project_root() / project.FOLDER if in_project else project.user_folder()
    save(folder := home / "skills" / name, request, made)
    lines = [
        f"Saved the request and {counted(len(sources), 'step')} in {folder}.",
        f"Use it with %%agent --skill {name}. The model that you use then is sent its text.",
    ]
    if made.frames:
        lines.append(f"To run it on another frame than {', '.join(made.frames)}, name that one.")
    if made.fixed:
        lines.append(f"Its steps need these variables: {', '.join(made.fixed)}.")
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
    inputs = conversation.executor.inputs()
    return messages[0].content, [inputs[count] for count in sorted(filter(None, run.counts))]
