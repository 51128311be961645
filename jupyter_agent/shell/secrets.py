"""Keeping the model's keys from commands, and the shell's secrets from the model and the cells."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from .. import stored
from ..data.masking import (
    MIN_KEY_CHARACTERS,
    MIN_SURE_KEY_CHARACTERS,
    is_secret_name,
)
from ..export.secrets import has_secret
from ..models.providers import PROVIDERS
from ..settings import ENV_PREFIX
from .state import State, Variable

MAX_FILE_CHARACTERS = 100_000

_SETTING = re.compile(r"""(?m)^[ \t]*(?:export +)?(\w+)=(?:(["'])(.+?)\2|([^\s"']+))""")
_SECRET_ENDING = re.compile(r"(?i)(^|[_:])(pass|pat|auth)$|passphrase")
# With a short value, this is likelier to be a column to sort by.
_KEY_ENDING = re.compile(r"(?i)(^|[_:])key(_id)?$")


def environment(api_key: str) -> dict[str, str]:
    """The kernel's, less the keys of models. Masking can't stop `echo $KEY | base64`."""
    names = {f"{ENV_PREFIX}API_KEY", *(provider.key_variable for provider in PROVIDERS.values())}
    keys = {api_key, *stored.seen_keys, *(os.environ.get(name, "").strip() for name in names)}
    keys = {key for key in keys if len(key) >= MIN_SURE_KEY_CHARACTERS}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in names and not any(key in value for key in keys)
    }


def is_secret(name: str, variable: Variable) -> bool:
    if name == "OLDPWD" or "=" not in variable.definition:
        return False
    is_key = _KEY_ENDING.search(name) and len(variable.value or "") >= MIN_KEY_CHARACTERS
    is_named_so = is_key or is_secret_name(name) or _SECRET_ENDING.search(name)
    return bool(is_named_so and not name.endswith("()")) or has_secret(variable.definition)


def secrets_of(state: State) -> Iterator[str]:
    for name, variable in state.variables.items():
        if variable.value and is_secret(name, variable):
            yield variable.value


def secrets_in(path: str) -> Iterator[str]:
    """Those that a file such as `.env` sets."""
    with suppress(OSError), open(path, errors="replace") as file:
        for line in _SETTING.finditer(file.read(MAX_FILE_CHARACTERS)):
            value = line[3] or line[4]
            if is_secret(line[1], Variable(line[0], value)):
                yield value
