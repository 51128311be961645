"""`%agent skills`: the list, and saving the last run as one."""

from collections.abc import Callable, Mapping
from textwrap import shorten
from typing import Any

from ...analyst.kit import CommandHost
from ...base import project
from ...base.errors import AgentError, UsageError
from ...base.secrets import masked
from ...base.settings import Settings
from ...base.text import counted
from ...data.describe import is_frame
from .library import SHIPPED, Library
from .saving import check_name, save, template, without_edits

USAGE = "%agent skills [save NAME [--project]]"
DESCRIPTION_CHARACTERS = 200
NO_RUN = "There is no finished run to save. Ask with %%agent first, and save in a cell below it."


def skills_command(
    arguments: str, host: CommandHost, library: Library, variables: Callable[[], Mapping[str, Any]]
) -> None:
    words = [word for word in arguments.split() if word != "--project"]
    if not arguments:
        return print(*_listing(library, host.settings()), sep="\n")
    if len(words) != 2 or words[0] != "save":
        raise UsageError(f"Usage: {USAGE}. To use a skill, start a cell with %%agent --skill NAME.")
    check_name(words[1])
    in_project = "--project" in arguments.split()
    host.once("save", lambda: _save(host, words[1], in_project, variables()))


def _listing(library: Library, settings: Settings) -> list[str]:
    shelf = library.shelf(settings)
    lines = []
    for name, skill in sorted(shelf.skills.items()):
        place = "built in" if skill.path.is_relative_to(SHIPPED) else str(skill.path.parent)
        lines += [f"{name} ({place})", f"    {shorten(skill.description, DESCRIPTION_CHARACTERS)}"]
        if skill.steps and skill.steps.inputs:
            lines.append(f"    Inputs: {', '.join(skill.steps.inputs)}")
    own = project.user_folder() / "skills"
    return [*lines, "", f"Use one with %%agent --skill NAME. Yours go in {own}.", *shelf.faults]


def _save(
    host: CommandHost, name: str, in_project: bool, variables: Mapping[str, Any]
) -> list[str]:
    if not (last_run := host.last_run()):
        raise AgentError(NO_RUN)
    request, sources = last_run
    sources, edited = without_edits(sources)
    if not sources:
        why = "only edited files, which a skill doesn't repeat" if edited else "left no code"
        raise AgentError(f"The last run {why}, so there are no steps to save.")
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
        lines += filter(None, [project.untrusted_notice("skills", host.settings())])
    return lines
