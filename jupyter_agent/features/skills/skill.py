"""One skill's folder. As other tools do, it overlooks fields it doesn't know and names' forms."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from ...base.front_matter import BrokenFileError, Declaration, read_declaration
from .steps import FILE as STEPS_FILE
from .steps import Steps, read_steps

FILES = ("SKILL.md", "skill.md")
MAX_DESCRIPTION = 1024
MAX_FILES_NAMED = 30


@dataclass(frozen=True, eq=False)
class Skill:
    name: str
    description: str
    instructions: str
    path: Path
    keywords: tuple[str, ...] = ()
    #: Only `--skill` starts it.
    is_manual: bool = False

    @cached_property
    def steps(self) -> Steps | None:
        """Raises `BrokenFileError`."""
        path = self.path.with_name(STEPS_FILE)
        return read_steps(path) if path.exists() else None

    def resources(self) -> list[str]:
        """The first of its other files."""
        folder = self.path.parent
        found = (path.relative_to(folder).as_posix() for path in _files_in(folder))
        others = (name for name in found if name not in (*FILES, STEPS_FILE))
        return list(islice(others, MAX_FILES_NAMED))


def read_skill(path: Path, *, checks_steps: bool = True) -> Skill:
    """Unless it `checks_steps`, they are read on first use, which saves a first prompt time."""
    file = read_declaration(path, lenient=True)
    first_paragraph = re.search(r"(?m)^[^#\s].*(?:\n.+)*", file.body)
    description = _text(file, "description") or (first_paragraph[0] if first_paragraph else "")
    if not description:
        raise BrokenFileError(path, 1, "it has no description. Say what it does, and when.")
    metadata = file.fields.get("metadata")
    inner = replace(
        file,
        fields=metadata if isinstance(metadata, dict) else {},
        lines={"keywords": file.lines.get("metadata", 1)},
    )
    skill = Skill(
        name=_text(file, "name") or path.parent.name,
        description=" ".join(description.split())[:MAX_DESCRIPTION],
        instructions=file.body.strip(),
        path=path,
        keywords=tuple(inner.words("keywords")),
        is_manual=file.fields.get("disable-model-invocation") in (True, "true"),
    )
    if checks_steps:
        _ = skill.steps
    return skill


def _text(file: Declaration, field: str) -> str:
    value = file.fields.get(field)
    if isinstance(value, dict | list):
        raise file.fault(field, f"{field} must be text. Put it in quotes.")
    return "" if value is None else str(value).strip()


def is_passed_over(name: str) -> bool:
    return name.startswith(".") or name in ("__pycache__", "node_modules")


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_passed_over(name))
        yield from (Path(parent, name) for name in sorted(files) if not is_passed_over(name))
