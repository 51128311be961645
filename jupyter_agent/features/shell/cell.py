"""A command as a cell that runs in a fresh kernel, after the folder and variables that it needs."""

import os
import re
from collections.abc import Iterator, Mapping

from ...safety.guard.shell import only_sets
from .dialects import Dialect, Piece
from .state import State, Variable, is_secret

LONG_VALUE_CHARACTERS = 1000
NEEDED = "is a secret, so it is not in this cell. Set it before you start Jupyter."


def cell_source(command: str, state: State, dialect: Dialect) -> str:
    here = os.getcwd()
    early: list[str] = []  # The lines before the `cd`.
    late: list[str] = []
    for name, variable in _needed_by(command, state).items():
        origin = variable.origin
        is_hidden = _is_hidden(name, variable)
        can_repeat = origin.folder in (here, state.folder) and _can_be_repeated(variable, state)
        if name == "OLDPWD":  # `cd` sets it.
            late.append(variable.definition)
        elif can_repeat and (is_hidden or len(variable.value or "") > LONG_VALUE_CHARACTERS):
            (early if origin.folder == here else late).append(origin.command)
        elif not is_hidden:
            early.append(_assignment(name, variable, dialect))
        elif _mentions(command, name) and not name.endswith("()"):
            late.append(dialect.requirement(name, NEEDED))
        else:
            late.append(f"# {name} {NEEDED}")
    moves = [dialect.change_folder(shown_folder(state.folder))] if state.folder else []
    lines = [*dict.fromkeys(early), *moves, *dict.fromkeys(late)]
    source = "\n".join([dialect.magic, *lines, dialect.without_input(command)])
    return source.encode(errors="replace").decode()


def shown_folder(folder: str) -> str:
    """In the form that is most likely to work on another machine."""
    for base, short in ((os.getcwd(), ""), (os.path.expanduser("~"), f"~{os.sep}")):
        if folder.startswith(start := os.path.join(base, "")):
            rest = folder.removeprefix(start)
            return short + (os.path.join(".", rest) if rest.startswith("~") else rest)
    return folder


def _needed_by(command: str, state: State) -> Mapping[str, Variable]:
    """The exported variables, which any program may read, and those that the command names."""
    everything = state.variables
    text = f"{command} OLDPWD" if "cd -" in command else command
    found = {name for name, one in everything.items() if one.exported and name != "OLDPWD"}
    while True:
        for name in found:
            if name.endswith("()"):
                text += f" {everything[name].definition}"
            if _is_hidden(name, everything[name]):
                text += f" {everything[name].origin.command}"
        if not (more := {name for name in everything if _mentions(text, name)} - found):
            break
        found |= more
    # A command that is repeated for a secret may need the others.
    ordered = sorted(found, key=lambda name: (_is_hidden(name, everything[name]), name))
    return {name: everything[name] for name in ordered}


def _is_hidden(name: str, variable: Variable) -> bool:
    return variable.origin.reads_credentials or is_secret(name, variable)


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name.removesuffix('()'))}(?!\w)", text))


def _can_be_repeated(variable: Variable, state: State) -> bool:
    """Whether the command fetched the value, contains no secret, and does nothing else."""
    command = variable.origin.command
    secrets = [one.value for name, one in state.variables.items() if is_secret(name, one)]
    return only_sets(command) and not any(one in command for one in secrets if one)


def _assignment(name: str, variable: Variable, dialect: Dialect) -> str:
    if variable.value is None:
        return variable.definition
    return dialect.assignment(name, [*_pieces(name, variable.value)], exported=variable.exported)


def _pieces(name: str, value: str) -> Iterator[Piece]:
    """PATH and the like are written as additions, and the working folder by name."""
    inherited, here = os.environ.get(name.removeprefix("env:"), ""), os.getcwd()
    names = {inherited: name} if os.sep in inherited and inherited != value else {}
    names |= {here: "PWD"} if os.path.dirname(here) != here else {}
    ends = re.escape(os.pathsep + os.sep)
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    parts = re.split(rf"(?<![^{re.escape(os.pathsep)}])({pattern})(?![^{ends}])", value)
    for position, part in enumerate(parts):
        if part:
            yield (names[part], True) if position % 2 else (part, False)
