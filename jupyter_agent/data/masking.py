"""Keeping keys and passwords out of what the model is told."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from .. import stored

MASK = "***"
# A shorter one would match ordinary words and numbers, so it is masked by its place alone.
MIN_PASSWORD_CHARACTERS = 6
MIN_KEY_CHARACTERS = 12
MIN_SURE_KEY_CHARACTERS = 8

_SECRET_NAME = re.compile(r"(?i)secret|passw|pwd|token$|(api|access|private)_?key|credential")
_SECRET_VARIABLE = re.compile(r"(?i)key|token|secret|passw")
_SURE_VARIABLE = re.compile(
    r"(?i)(api_?key|(access|secret|private)_key|token|secret|credentials?|_pat|_auth)$"
)
_PASSWORD_VARIABLE = re.compile(r"(?i)passw(or)?d|passphrase|_(pass|pwd)$")
_NOT_CODE = r"(?![\w.]*[(\[])"
_IN_URL = re.compile(r"""(://[^\s/:,'"]{0,100}:)(?!\d+[/?,]|\{[a-z_]+\}@)([^\s'"]{1,1000})(?=@)""")
_PASSWORD = r"""(?i)((?:password|passwd|pwd)\w{0,40}["'\]]{0,2} ?[=:] ?"""
_FORMS = (
    _IN_URL,
    re.compile(_PASSWORD + r"""(["'])).{1,1000}?(?=\2)"""),
    re.compile(r"""(?i)((?:password|passwd|pwd)=)(\{[^}\n]*\}|[^\s;&,'"()\[\]]++(?![(\[]))"""),
    re.compile(
        r"""(?i)((?:api_?key|secret|token|password)\w{0,40}["'\]]{0,2} ?[=:] ?["']?)"""
        r"[\w./+=-]{8,}" + _NOT_CODE
    ),
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def masked_by_form(text: str) -> str:
    """Without what stands where a password or a key would."""
    if ":" in text or "=" in text:
        for form in _FORMS:
            text = form.sub(rf"\1{MASK}", text)
    return text


def masked(text: str, variables: Mapping[str, Any]) -> str:
    """For what the user wrote, and didn't ask to have sent."""
    return masked_by_form(without_secrets(text, variables))


def without_secrets(text: str, variables: Mapping[str, Any]) -> str:
    """Without the keys and passwords that the kernel holds, and any password in a URL."""
    return secret_masker(variables)(text)


def secret_masker(
    variables: Mapping[str, Any] | None = None, keys: Iterable[str] = ()
) -> Callable[[str], str]:
    """`without_secrets` for many texts. `keys` are secrets that the environment may not hold.

    Two are equal if they hide the same secrets.
    """
    variables, environment = variables or {}, dict(os.environ)
    whole = {key for key in (*keys, *stored.seen_keys) if len(key) >= MIN_SURE_KEY_CHARACTERS}
    for name, value in environment.items():
        if (len(value) >= MIN_KEY_CHARACTERS and _SECRET_VARIABLE.search(name)) or (
            len(value) >= MIN_SURE_KEY_CHARACTERS and _SURE_VARIABLE.search(name)
        ):
            whole |= {
                value,
                value.strip() or value,
                repr(value)[1:-1],
                quote(value.encode(errors="replace"), safe=""),
            }
    spellings = {
        spelling
        for password in _passwords(variables, environment)
        # If a variable is called the same, masking its name would only give the password away.
        if len(password) >= MIN_PASSWORD_CHARACTERS and password not in variables
        for spelling in (password, quote(password, safe=""), quote_plus(password))
    }
    longest_first = partial(sorted, key=len, reverse=True)
    return _Masker(longest_first(whole), longest_first(spellings))


@dataclass(frozen=True, repr=False)  # A repr would show the secrets.
class _Masker:
    keys: list[str]
    passwords: list[str]

    def __call__(self, text: str) -> str:
        for key in self.keys:
            text = text.replace(key, MASK)
        for spelling in self.passwords:
            if len(spelling) < MIN_KEY_CHARACTERS:
                text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", MASK, text)
            else:  # A long one may have been cut short.
                start = re.escape(spelling[:MIN_KEY_CHARACTERS])
                text = re.sub(rf"""{start}[^\s'"@]*""", MASK, text.replace(spelling, MASK))
        return _IN_URL.sub(rf"\1{MASK}", text) if "://" in text else text


def _passwords(variables: Mapping[str, Any], environment: dict[str, str]) -> Iterator[str]:
    alchemy = sys.modules.get("sqlalchemy.engine")

    def is_password(name: str) -> bool:
        # Among her variables, `first_pass` is more likely than a password.
        is_set_outside = _PASSWORD_VARIABLE.search(name) and name in os.environ
        return bool(is_set_outside or "password" in name.lower())

    for name, value in [*environment.items(), *variables.items()]:
        if type(value) is str and len(value) < 2000:
            if is_password(name) and not name.lower().endswith(("col", "column", "file")):
                yield value
            elif found := _IN_URL.search(value):
                yield from (found[2], unquote(found[2]))
        elif alchemy and issubclass(type(value), (alchemy.Engine, alchemy.Connection)):
            url = getattr(getattr(value, "engine", None), "url", None)
            if url is not None:
                yield str(url.password or "")
                yield from (str(part) for key, part in url.query.items() if is_secret_name(key))
