"""What the model is told of skills and their files."""

from collections.abc import Mapping
from math import ceil
from pathlib import Path

from ...agent.tool import ToolResult
from ...analyst.run import AnalystRun
from ...base.ranking import Index
from .skill import Skill, is_passed_over
from .steps import FILE as STEPS_FILE

MAX_LISTED = 20
LISTED_CHARACTERS = 200
MAX_FILE_BYTES = 2_000_000
# Left for the line that says which part of a file this is.
_MARGIN = 100


def introduction(skill: Skill, run: AnalystRun) -> str:
    size = _part_size(run)
    lines = [f"<skill>\n{skill.instructions[:size] or skill.description}\n</skill>"]
    if run.flags.mode == "chat":
        return lines[0]
    call = f"call the tool skill with name={skill.name!r}"
    if len(skill.instructions) > size:
        lines.append(f"That is only its start. For all, {call} and file={skill.path.name!r}.")
    if skill.steps:
        inputs = "".join(f"\n- {one}" for one in skill.steps.inputs.values())
        lines.append(
            f"It has fixed steps. Unless they have run for this request, {call} and inputs"
            + (f", a JSON object of:{inputs}" if inputs else "={}.")
        )
    if resources := skill.resources():
        # Code needs the place to run a script or to open an asset.
        lines.append(
            f"Its files, in {skill.path.parent}: {', '.join(resources)}. "
            f"To read one, {call} and file."
        )
    return "\n".join(lines)


def listing(skills: Mapping[str, Skill], asked: str, run: AnalystRun) -> str:
    """The likeliest first, where there are too many to list."""
    index = Index({name: f"{name} {skill.description}" for name, skill in skills.items()})
    names = list(dict.fromkeys([*(hit.key for hit in index.search(asked or run.prompt)), *skills]))
    lines = [f"{name}: {skills[name].description[:LISTED_CHARACTERS]}" for name in names]
    heading = f"There is no skill {asked!r}. The skills are:" if asked else "The skills are:"
    more = "There are more. Pass a few words as the name to search."
    rest = [more] if len(names) > MAX_LISTED else []
    return "\n".join([heading, *lines[:MAX_LISTED], *rest])


def bundled_file(skill: Skill, name: str, part: int, run: AnalystRun) -> ToolResult:
    path = _inside(skill.path.parent, name)
    if path is None:
        known = ", ".join(skill.resources()) or "none"
        return ToolResult.said(f"The skill has no such file. It has: {known}.", failed=True)
    try:
        text = path.read_text("utf-8-sig") if path.stat().st_size <= MAX_FILE_BYTES else "\0"
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        return ToolResult.said(f"It is no short text. Code can open it at {path}.", failed=True)
    size = _part_size(run)
    parts = ceil(len(text) / size) or 1
    if not 1 <= part <= parts:
        return ToolResult.said(f"part must be from 1 to {parts}.", failed=True)
    text = text[(part - 1) * size : part * size]
    if parts > 1:
        text += f"\n[Part {part} of {parts}.]"
    # Markdown is more of its instructions. Any other file may hold data, as may the steps' code.
    is_prose = path.suffix == ".md" and path.name.casefold() != STEPS_FILE
    return ToolResult.said(text) if is_prose else ToolResult(text)


def _inside(folder: Path, name: str) -> Path | None:
    try:
        path = (folder / name).resolve()
        is_hidden = any(map(is_passed_over, path.relative_to(folder.resolve()).parts))
        return path if path.is_file() and not is_hidden else None
    except (OSError, ValueError, RuntimeError):
        return None


def _part_size(run: AnalystRun) -> int:
    return max(run.settings.max_observe - _MARGIN, _MARGIN)
