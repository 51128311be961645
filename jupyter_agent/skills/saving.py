"""Writing a finished run as a skill: its request is the instruction, and its cells the steps."""

import ast
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..declarations import BrokenFileError
from ..errors import AgentError, UsageError
from ..markdown import fenced
from ..source import parse_cell
from .skill import FILES, MAX_DESCRIPTION, read_skill
from .steps import FILE as STEPS_FILE
from .steps import filled

MAX_NAME = 64
INSTRUCTIONS = """\
Do again what this request asked for:

{request}

The code that did it is in `{steps}`. Answer from what it gives now. If it fails on this data, \
adapt it."""


@dataclass(frozen=True)
class Template:
    steps: list[str]
    #: The frames that the run found, and the variables that it made.
    frames: list[str]
    makes: list[str]
    #: What it reads, doesn't make, and can't be given as an input.
    fixed: list[str]


def check_name(name: str) -> None:
    is_plain = re.fullmatch(r"[^\W_]+(-[^\W_]+)*", name) and name == name.lower()
    if not is_plain or len(name) > MAX_NAME:
        raise UsageError(
            f"{name!r} can't name a skill. Use up to {MAX_NAME} lowercase letters, digits and "
            "single hyphens, as in monthly-sales."
        )


def template(
    sources: Sequence[str], variables: Collection[str], frames: Collection[str]
) -> Template:
    """`variables` are all that the kernel has, and `frames` those of them that are tables."""
    found: dict[str, bool] = {}  # Whether the run read it before it bound it.
    for tree in filter(None, map(parse_cell, sources)):
        for name, is_read in _uses(tree):
            found.setdefault(name, is_read)
    wanted = (name for name, is_read in found.items() if name in (frames if is_read else variables))
    places = [name for name in wanted if _can_be_renamed(sources, name)]
    return Template(
        [_with_places(source, places) for source in sources],
        frames=[name for name in places if found[name]],
        makes=[name for name in places if not found[name]],
        fixed=[n for n, is_read in found.items() if is_read and n in variables and n not in places],
    )


def save(folder: Path, request: str, made: Template) -> None:
    # Some readers take any "---" for the end of the fields.
    description = re.sub("-{3,}", "-", " ".join(request.split()))[:MAX_DESCRIPTION]
    quoted = "\n".join(f"> {line}".rstrip() for line in request.splitlines())
    inputs = {name: {"kind": "frame", "default": name} for name in made.frames}
    blocks = "\n\n".join(fenced(step, "python") for step in made.steps)
    files = {
        FILES[0]: _with_fields(
            {"name": folder.name, "description": description},
            INSTRUCTIONS.format(request=quoted, steps=STEPS_FILE),
        ),
        STEPS_FILE: _with_fields({"inputs": inputs, "makes": made.makes}, blocks),
    }
    if folder.exists():
        raise UsageError(f"{folder} is there already. Choose another name, or remove it first.")
    draft = folder.with_name(f".{folder.name}.draft")
    try:
        draft.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (draft / name).write_text(text, "utf-8", "replace")
        read_skill(draft / FILES[0])
        draft.rename(folder)
    except OSError as error:
        raise AgentError(f"{folder} can't be written: {error.strerror}.") from None
    except BrokenFileError as error:
        raise AgentError(f"Nothing was saved, as it would not load: {error}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _with_fields(fields: dict[str, Any], body: str) -> str:
    import yaml

    return f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)}---\n\n{body}\n"


def _uses(node: ast.AST) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it is read, in about the order of running."""
    if isinstance(node, ast.Name):
        yield node.id, isinstance(node.ctx, ast.Load)
    elif isinstance(node, ast.alias):
        yield (node.asname or node.name).partition(".")[0], False
    elif isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name, False
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield node.target.id, True
    first = [*getattr(node, "generators", ()), *(getattr(node, f, None) for f in ("value", "iter"))]
    for child in sorted(ast.iter_child_nodes(node), key=lambda child: child not in first):
        yield from _uses(child)


def _can_be_renamed(sources: Sequence[str], name: str) -> bool:
    """It can if every use is a plain variable: no argument, import, or word in a query."""
    in_text = re.compile(rf"(?i)(?:[@$]|\b(?:from|join)\s+){re.escape(name)}\b")
    for source in (source for source in sources if re.search(rf"\b{re.escape(name)}\b", source)):
        tree = parse_cell(source)
        renamed = parse_cell(filled(_with_places(source, [name]), {name: f"{name}__"}))
        if tree is None or renamed is None or in_text.search(source):
            return False
        for node in ast.walk(renamed):
            bound = [getattr(node, field, None) for field in ("id", "name", "asname")]
            bound += [node.arg] if isinstance(node, ast.arg) else getattr(node, "names", [])
            if name in bound:
                return False
        if "get_ipython()" in ast.unparse(tree):  # A magic's words are not parsed.
            return False
    return True


def _with_places(source: str, names: Collection[str]) -> str:
    try:
        nodes = [
            n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Name) and n.id in names
        ]
    except (SyntaxError, ValueError):
        return source
    lines = source.encode().splitlines(keepends=True)  # Offsets count bytes.
    for node in sorted(nodes, key=lambda node: -node.col_offset):
        line, start = lines[node.lineno - 1], node.col_offset
        if line[start:].startswith(node.id.encode()):
            lines[node.lineno - 1] = line[:start] + b"$" + line[start:]
    return b"".join(lines).decode()
