"""The trait of the setting `headers`, whose values are secrets."""

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from traitlets import TraitError, TraitType

from .secrets import MASK, remember_headers

_FORM = 'Write the headers as a JSON object of strings, such as {"X-Team": "data"}.'


class _Hidden(dict[str, str]):
    def __repr__(self) -> str:
        """`%config` prints this into the notebook."""
        return repr(dict.fromkeys(self, MASK))


if TYPE_CHECKING:
    _Trait = TraitType[dict[str, str], dict[str, str] | str]
else:
    _Trait = TraitType  # In Colab's traitlets, it takes no type arguments.


class Headers(_Trait):
    def make_dynamic_default(self) -> dict[str, str]:
        return _Hidden()

    def from_string(self, s: str) -> Any:
        return s  # `validate` reads it, because `%config` may give a string too.

    def validate(self, obj: object, value: Any) -> dict[str, str]:
        if isinstance(value, str):
            with suppress(ValueError):
                value = json.loads(value.strip() or "{}")
        if not isinstance(value, dict):
            raise TraitError(_FORM)
        remember_headers(value)
        for name, text in value.items():
            if not isinstance(name, str) or not isinstance(text, str):
                raise TraitError(_FORM)
            # Such a name may be a whole "Name: value", so it is not quoted.
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                raise TraitError("A header's name may have only letters, digits and - _ or a dot.")
            if not re.fullmatch("[ -~]*", text.strip()):
                raise TraitError(f"The value of {name} must be one line of ASCII.")
        return _Hidden({name: text.strip() for name, text in value.items()})
