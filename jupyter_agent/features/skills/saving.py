"""Writing a finished run as a skill: its request is the instruction, and its cells the steps."""

import ast
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...base.errors import AgentError, UsageError
from ...base.front_matter import BrokenFileError
from ...base.markdown import fenced
from ...code.r import names_from_r
from ...code.source import find_all, parse_cell
from .skill import FILES, MAX_DESCRIPTION, read_skill
from .steps import FILE as STEPS_FILE
from .steps import filled, is_shell_cell, language_of

MAX_NAME = 64
_EDIT = re.compile(r"\A# (?:Created|Edited|Removed) the file (.+):(?:\n#.*)*\n*")
_ONLY_COMMENTS = re.compile(r"(?:\s*+#.*+)*+\s*")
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
    #: What it makes, and can't make under another name.
    overwrites: list[str]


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
    unseen = set[str]()  # Frames that a magic names, where no other name can be put.
    code = [source for source in sources if not is_shell_cell(source)]
    for source in code:
        for name, is_read in _uses_in(source):
            found.setdefault(name, is_read)
        unseen |= {name for name in _words_of_magics(source) if name in frames} - found.keys()
        found |= {name: True for name in sorted(unseen) if name not in found}
    wanted = (name for name, is_read in found.items() if name in (frames if is_read else variables))
    places = [name for name in wanted if name not in unseen and _can_be_renamed(code, name)]
    rest = [name for name in found if name in variables and name not in places]
    return Template(
        [step for source in sources for step in _as_steps(source, places)],
        frames=[name for name in places if found[name]],
        makes=[name for name in places if not found[name]],
        fixed=[name for name in rest if found[name]],
        overwrites=[name for name in rest if not found[name] and name in frames],
    )


def without_edits(sources: Sequence[str]) -> tuple[list[str], list[str]]:
    """The cells that do something, and the files whose edits the others only tell of."""
    edits = [_EDIT.match(source) for source in sources]
    rests = (_EDIT.sub("", source) for source in sources)
    steps = [rest for rest in rests if not _ONLY_COMMENTS.fullmatch(rest)]
    return steps, [*dict.fromkeys(edit[1] for edit in edits if edit)]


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


def _uses_in(source: str) -> Iterator[tuple[str, bool]]:
    if language := language_of(source):
        yield from language.uses(source)
    elif tree := parse_cell(source):
        yield from _uses(tree)
        yield from ((name, False) for name in sorted(names_from_r(source)))


def _words_of_magics(source: str) -> set[str]:
    if language := language_of(source):
        return language.words_read(source)
    magics = [source] if source.lstrip().startswith("%%") else re.findall(r"(?m)^\s*%.*", source)
    return set(re.findall(r"\w+", " ".join(magics)))


def _as_steps(source: str, places: Collection[str]) -> list[str]:
    if language := language_of(source):
        return language.with_places(source, places)
    return [_with_places(source, places)]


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
        if language_of(source):
            continue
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
        nodes = [node for node in find_all(ast.parse(source), ast.Name) if node.id in names]
    except (SyntaxError, ValueError):
        return source
    lines = source.encode().splitlines(keepends=True)  # Offsets count bytes.
    for node in sorted(nodes, key=lambda node: -node.col_offset):
        line, start = lines[node.lineno - 1], node.col_offset
        if line[start:].startswith(node.id.encode()):
            lines[node.lineno - 1] = line[:start] + b"$" + line[start:]
    return b"".join(lines).decode()
