"""Keeping the model's keys from commands, and the shell's secrets from the model and the cells."""

import os
from collections.abc import Iterator
from contextlib import suppress

from .. import secrets
from ..models.providers import PROVIDERS
from ..settings import ENV_PREFIX
from .state import State, Variable

MAX_FILE_CHARACTERS = 100_000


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
