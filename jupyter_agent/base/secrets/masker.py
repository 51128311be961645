"""Masking secrets: the known ones wherever they appear, and any that a text itself reveals.

The known secrets come from settings, the environment and variables. None of the user's code is run
to find them.
"""

import html
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice, pairwise, zip_longest
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote

from .names import HINT, Certainty, certainty, is_mixed, is_secret, is_secret_column
from .text import find_secrets

MAX_DEPTH = 4
MAX_CHARACTERS = 20_000
#: Of a long list or dict, the rest is read only if these first items hold a secret.
FIRST_ITEMS, FIRST_ENTRIES = 5, 200
SAMPLED_ROWS = 50
#: A wider table is no list of settings.
SETTING_COLUMNS = 4

# The objects of these modules are plain records.
_RECORDS = ("__main__", "types", "argparse", "configparser", "requests.auth")

MASK = "***"
#: A shorter secret would match ordinary words and numbers, so it is masked by its context alone.
MIN_CHARACTERS = 6
# This many first characters identify a secret that was cut short, or that is inside a word.
_LONG = 12
# With more secrets than this, as in a column, it is quicker to go through the text's words.
_FEW = 100
_ORDINARY = re.compile(r"[A-Za-z][a-z ]{0,11}|\d{1,9}")

#: The keys from settings that this process has seen. One that was replaced may still be valid.
remembered: set[str] = set()
# A header's value may be an ordinary word, which must not be cut out of other words as a key is.
_header_values: set[str] = set()

Json = TypeVar("Json")


def remember(keys: Iterable[str]) -> None:
    remembered.update(key for key in keys if len(key) >= MIN_CHARACTERS)


def remember_headers(headers: Mapping[Any, Any]) -> None:
    values = _in_headers(headers)
    _header_values.update(values)
    remember(value for value in values if is_secret("key", value))


def _in_headers(headers: Mapping[Any, Any]) -> set[str]:
    """The values, and the parts that a server may quote: a token with no "Bearer", or a cookie.

    A team's name or a cost centre is left out, as masking it would spoil the data and the request.
    """
    values = {
        value.strip()
        for name, value in headers.items()
        if isinstance(value, str)
        and (HINT.search(f"{name} {value}".lower()) or not _ORDINARY.fullmatch(value.strip()))
    }
    cookies = {part for value in values for part in re.findall(r"=([^;\s]+)", value)}
    tokens = {re.sub(r"(?i)^(bearer|basic|token) +", "", value) for value in values}
    return values | tokens | set(filter(is_mixed, cookies))


def masked(text: str, variables: Mapping[str, Any] | None = None) -> str:
    return Masker.of(variables)(text)


@dataclass(frozen=True, repr=False)  # A repr would show the secrets.
class Masker:
    known: frozenset[str] = frozenset()

    @staticmethod
    def of(variables: Mapping[str, Any] | None = None, keys: Iterable[str] = ()) -> "Masker":
        """Knows the secrets of the environment, the settings and `variables`, and these `keys`."""
        variables = variables or {}
        settings = _in_environment(tuple(os.environ.items()))
        # If a variable is called the same, masking its name would only give the password away.
        found = (secrets_in(variables) | settings) - variables.keys()
        return Masker().knowing([*found, *keys, *remembered, *_header_values])

    def knowing(self, secrets: Iterable[str]) -> "Masker":
        more = {secret for secret in secrets if len(secret) >= MIN_CHARACTERS} - self.known
        return Masker(self.known | more) if more else self

    def learning_from(self, texts: Iterable[str]) -> "Masker":
        """A secret that one text reveals may appear in another without any context."""
        return self.knowing(text[a:b] for text in texts for a, b in find_secrets(text))

    def __call__(self, text: str) -> str:
        pieces, done = [], 0
        for start, end in sorted([*find_secrets(text), *self.find_known(text)]):
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def within(self, value: Json) -> Json:
        """Masks every text in a JSON value."""
        result: Any = value
        if isinstance(value, dict):
            result = {self.within(key): self.within(item) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            result = type(value)(map(self.within, value))
        elif isinstance(value, str):
            result = self(value)
        return result  # type: ignore[no-any-return]

    def find_known(self, text: str) -> list[tuple[int, int]]:
        spans = []
        for start, forms in self._starts_in(text):
            for found in re.finditer(re.escape(start), text):
                ends = [_end_of(form, text, found.start()) for form in forms]
                if end := max(ends):
                    spans.append((found.start(), end))
        return spans

    def _starts_in(self, text: str) -> list[tuple[str, list[str]]]:
        starts = self._by_start
        if len(starts) <= _FEW:
            return [(start, starts[start]) for start in starts if start in text]
        words = re.findall(rf"(?:(?<!\w)|(?<=\\[nt]))(?=(\S.{{{MIN_CHARACTERS - 1}}}))", text)
        return [(start, starts[start]) for start in starts.keys() & words]

    @cached_property
    def _by_start(self) -> dict[str, list[str]]:
        starts: dict[str, list[str]] = {}
        for secret in self.known:
            for form in _encodings(secret):
                starts.setdefault(form[:MIN_CHARACTERS], []).append(form)
        return starts


@lru_cache(maxsize=4)
def _in_environment(entries: tuple[tuple[str, str], ...]) -> set[str]:
    variables = dict(entries)
    found = secrets_in(variables, are_settings=True)
    for proxy in (value for name, value in entries if name.lower().endswith("_proxy")):
        address = proxy if "://" in proxy else f"http://{proxy}"
        found.update(address[start:end] for start, end in find_secrets(address))
    if headers := variables.get("JUPYTER_AGENT_HEADERS"):
        found.add(headers)  # It may be mistyped, or hold values that are too short to mask alone.
        with suppress(ValueError, AttributeError):
            found |= _in_headers(json.loads(headers))
    return found


def _encodings(secret: str) -> set[str]:
    if secret.isalnum() and secret.isascii():
        return {secret}
    data = secret.encode(errors="replace")
    escaped = {repr(secret)[1:-1], html.escape(secret), html.escape(secret, quote=False)}
    escaped.add(json.dumps(secret)[1:-1])
    forms = {secret, unquote(secret), quote(data, safe=""), quote_plus(data), *escaped}
    return {form for form in forms if len(form) >= MIN_CHARACTERS}


def _end_of(secret: str, text: str, start: int) -> int:
    """Where the secret ends, if it starts here; otherwise 0."""
    pairs = enumerate(zip_longest(secret, text[start : start + len(secret)]))
    shared = next((at for at, (wanted, found) in pairs if wanted != found), len(secret))
    end = start + shared
    if shared == len(secret):
        around = text[start - 1 : start].strip() + " " + text[end : end + 1]
        is_own_word = not re.search(r"\w", around) or text[start - 2 : start] in ("\\n", "\\t")
        return end if is_own_word or shared >= _LONG else 0
    is_cut = not text[end : end + 1].isalnum()
    return end if shared >= _LONG and is_cut else 0


def secrets_in(variables: Mapping[str, Any], *, are_settings: bool = False) -> set[str]:
    found: set[str] = set()
    for name, value in list(variables.items()):
        try:
            found.update(_in_value(name, value, MAX_DEPTH, are_settings))
        except Exception:  # Any object can fail in any way, and a thread may be changing it.
            continue
    return found


def _in_value(name: str, value: Any, depth: int, is_setting: bool = False) -> Iterator[str]:
    kind = type(value)
    if kind is bytes and certainty(name):
        yield from _in_value(name, repr(value[:MAX_CHARACTERS])[2:-1], depth)
    elif kind is str:
        if len(value) <= MAX_CHARACTERS:
            yield from _in_text(name, value, is_setting)
    elif not depth or kind in (int, float, bool):
        return
    elif issubclass(kind, dict):
        yield from _in_entries(name, value, depth)
    elif issubclass(kind, list | tuple):
        yield from _in_items(name, value, depth)
    elif kind.__module__ in _RECORDS and kind.__dictoffset__:
        yield from _in_entries(name, object.__getattribute__(value, "__dict__"), depth)
    else:
        yield from _in_library_object(name, value)


@lru_cache(maxsize=2000)
def _in_text(name: str, text: str, is_setting: bool) -> tuple[str, ...]:
    """Of a connection string, only the password is secret, whatever the whole is called."""
    if inner := tuple(text[start:end] for start, end in find_secrets(text)):
        return inner
    return (text.strip(),) if is_secret(name, text.strip(), is_setting=is_setting) else ()


def _in_entries(name: str, entries: dict[Any, Any], depth: int) -> Iterator[str]:
    # In `api_keys = {"maps": ...}`, the outer name applies to each entry.
    is_group = name.lower().endswith(("keys", "passwords", "secrets", "tokens"))
    has_any = False
    for place, (key, item) in enumerate(dict.items(entries)):
        if place >= FIRST_ENTRIES and not has_any:
            return
        own = key if type(key) is str else ""
        for secret in _in_value(name if is_group and not certainty(own) else own, item, depth - 1):
            has_any = True
            yield secret


def _in_items(name: str, sequence: Any, depth: int) -> Iterator[str]:
    base: Any = list if issubclass(type(sequence), list) else tuple
    if fields := getattr(type(sequence), "_fields", None):
        yield from _in_entries(name, dict(zip(fields, sequence, strict=False)), depth)
        return
    items = base.__iter__(sequence)
    is_login = "auth" in name.lower() or "cred" in name.lower() or name.lower() == "login"
    if is_login and base.__len__(sequence) == 2 and (certainty(name) or name.lower() == "login"):
        name, items = "password", islice(items, 1, None)  # A user and a password.
    elif certainty(name) is Certainty.LIKELY:
        name = ""  # A list of keys or tokens is data.
    if base.__len__(sequence) > 1:  # Each record has its own key.
        items = (item | {"key": ""} if type(item) is dict else item for item in items)
    if first := [
        one for item in islice(items, FIRST_ITEMS) for one in _in_value(name, item, depth - 1)
    ]:
        yield from first
        yield from (one for item in items for one in _in_value(name, item, depth - 1))


def _in_library_object(name: str, value: Any) -> Iterator[str]:
    is_pandas = _is_a(value, "pandas", "DataFrame")
    if is_pandas or _is_a(value, "polars", "DataFrame"):
        columns = value.columns if type(value.columns) is list else value.columns.array
        labels = list(map(str, columns))
        for place, label in enumerate(labels if HINT.search(" ".join(labels).lower()) else ()):
            if certainty(label):
                column = value.iloc[:, place] if is_pandas else value.to_series(place)
                yield from _in_column(label, column)
        if len(value) <= FIRST_ENTRIES and len(labels) <= SETTING_COLUMNS:
            rows = value.itertuples(name=None) if is_pandas else value.iter_rows()
            yield from _in_pairs(pair for row in rows for pair in pairwise(row))
    elif _is_a(value, "pandas", "Series") or _is_a(value, "polars", "Series"):
        yield from _in_column(str(value.name or name), value)
        if len(value) <= FIRST_ENTRIES and _is_a(value, "pandas", "Series"):
            yield from _in_pairs(value.items())
    elif _is_a(value, "sqlalchemy.engine", "Engine", "Connection", "URL"):
        url = value if _is_a(value, "sqlalchemy.engine", "URL") else value.engine.url
        yield from _in_entries("", {"password": url.password, **url.query}, MAX_DEPTH)


def _in_pairs(pairs: Iterable[tuple[Any, Any]]) -> Iterator[str]:
    """Settings that were read as a table, with each one's name beside it."""
    for name, value in pairs:
        is_text = type(name) is str and type(value) is str
        if is_text and " " not in name + value and is_secret(name, value) and is_mixed(value):
            yield value


def _in_column(name: str, column: Any) -> Iterator[str]:
    if not certainty(name):
        return
    present = column.dropna if hasattr(type(column), "dropna") else column.drop_nulls
    is_text = getattr(column.dtype, "kind", "O") in "OU"
    if is_text and is_secret_column(name, present().head(SAMPLED_ROWS).to_list()):
        texts = (value for value in present().to_list() if type(value) is str)
        yield from (text for text in texts if not certainty(text) or not text.isalpha())


def _is_a(value: object, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return bool(library) and any(getattr(library, n, None) in type(value).__mro__ for n in classes)
