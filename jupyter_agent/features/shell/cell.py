"""A command as a cell that runs in a fresh kernel: first come the folder and variables it had.

Keeping the model's keys from commands, and the shell's secrets from the model and the cells.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ...base import secrets
from ...base.settings import ENV_PREFIX
from ...models.providers import PROVIDERS
from ...safety.guard.shell import only_sets
from .dialect import Dialect, Piece
from .state import State, Variable

MAX_FILE_CHARACTERS = 100_000

LONG_VALUE_CHARACTERS = 1000
NEEDED = "is a secret, so it is not in this cell. Set it before you start Jupyter."


def environment(api_key: str) -> dict[str, str]:
    """The kernel's, less the keys of models. Masking can't stop `echo $KEY | base64`."""
    names = {f"{ENV_PREFIX}API_KEY", *(provider.key_variable for provider in PROVIDERS.values())}
    keys = {api_key, *secrets.remembered, *(os.environ.get(name, "").strip() for name in names)}
    keys = {key for key in keys if len(key) >= secrets.MIN_CHARACTERS}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in names and not any(key in value for key in keys)
    }


def is_secret(name: str, variable: Variable) -> bool:
    if "=" not in variable.definition:
        return False
    if variable.value is not None:
        return bool(secrets.secrets_in({name: variable.value}, are_settings=True))
    is_named_so = secrets.is_secret_name(name) and not name.endswith("()")
    return is_named_so or bool(secrets.find_secrets(variable.definition))


def secrets_of(state: State) -> Iterator[str]:
    for name, variable in state.variables.items():
        if variable.value and is_secret(name, variable):
            yield variable.value


def secrets_in(path: str) -> Iterator[str]:
    """Those that a file such as `.env` sets."""
    with suppress(OSError), open(path, errors="replace") as file:
        text = file.read(MAX_FILE_CHARACTERS)
        yield from (text[start:end] for start, end in secrets.find_secrets(text))


def cell_source(command: str, state: State, dialect: Dialect) -> str:
    here, early, late = os.getcwd(), list[str](), list[str]()
    for name, variable in _relied_on(command, state).items():
        origin = variable.origin
        is_hidden = _is_hidden(name, variable)
        can_repeat = origin.folder in (here, state.folder) and _can_be_repeated(variable, state)
        if name == "OLDPWD":  # `cd` sets it.
            late.append(variable.definition)
        elif can_repeat and (is_hidden or len(variable.value or "") > LONG_VALUE_CHARACTERS):
            (early if origin.folder == here else late).append(origin.command)
        elif not is_hidden:
            early.append(_plain(name, variable, dialect))
        elif _names(command, name) and not name.endswith("()"):
            late.append(dialect.requirement(name, NEEDED))
        else:
            late.append(f"# {name} {NEEDED}")
    moves = [dialect.change_folder(shown_folder(state.folder))] if state.folder else []
    lines = [*dict.fromkeys(early), *moves, *dict.fromkeys(late)]
    source = "\n".join([dialect.magic, *lines, dialect.without_input(command)])
    return source.encode(errors="replace").decode()


def shown_folder(folder: str) -> str:
    """In the form that is likeliest to hold on another machine."""
    for base, short in ((os.getcwd(), ""), (os.path.expanduser("~"), f"~{os.sep}")):
        if folder.startswith(start := os.path.join(base, "")):
            rest = folder.removeprefix(start)
            return short + (os.path.join(".", rest) if rest.startswith("~") else rest)
    return folder


def _relied_on(command: str, state: State) -> Mapping[str, Variable]:
    """Any program may read what is exported. Of the rest, those that are named."""
    everything, text = dict(state.variables), command + " OLDPWD" * ("cd -" in command)
    found = {name for name, one in everything.items() if one.exported and name != "OLDPWD"}
    while True:
        for name in found:
            variable = everything[name]
            text += f" {variable.definition}" * name.endswith("()")
            text += f" {variable.origin.command}" * _is_hidden(name, variable)
        if not (more := {name for name in everything if _names(text, name)} - found):
            break
        found |= more
    # A command that is repeated for a secret may need the others.
    ordered = sorted(found, key=lambda name: (_is_hidden(name, everything[name]), name))
    return {name: everything[name] for name in ordered}


def _is_hidden(name: str, variable: Variable) -> bool:
    return variable.origin.reads_credentials or is_secret(name, variable)


def _names(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name.removesuffix('()'))}(?!\w)", text))


def _can_be_repeated(variable: Variable, state: State) -> bool:
    """Whether the command fetched the value, spells no secret out, and does nothing else."""
    command = variable.origin.command
    secrets = [one.value for name, one in state.variables.items() if is_secret(name, one)]
    return only_sets(command) and not any(one in command for one in secrets if one)


def _plain(name: str, variable: Variable, dialect: Dialect) -> str:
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
