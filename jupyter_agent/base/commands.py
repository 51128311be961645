"""The trait of the setting `agents`: a command for each name."""

import json
import re
import shlex
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from traitlets import TraitError, TraitType

_FORM = 'Write a JSON object of names and commands, such as {"goose": ["goose", "acp"]}.'

if TYPE_CHECKING:
    _Trait = TraitType[dict[str, list[str]], dict[str, Any] | str]
else:
    _Trait = TraitType  # In Colab's traitlets, it takes no type arguments.


class Commands(_Trait):
    def make_dynamic_default(self) -> dict[str, list[str]]:
        return {}

    def from_string(self, s: str) -> Any:
        return s  # `validate` reads it, because `%config` may give a string too.

    def validate(self, obj: object, value: Any) -> dict[str, list[str]]:
        if isinstance(value, str):
            with suppress(ValueError):
                value = json.loads(value.strip() or "{}")
        if not isinstance(value, dict):
            raise TraitError(_FORM)
        if not all(isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name) for name in value):
            raise TraitError("An agent's name may have only letters, digits and - _ or a dot.")
        return {name: _words(command) for name, command in value.items()}


def _words(command: object) -> list[str]:
    if isinstance(command, str):
        with suppress(ValueError):
            command = shlex.split(command)
    if not (isinstance(command, list) and command and all(isinstance(w, str) for w in command)):
        raise TraitError(_FORM)
    return command
