"""The secrets that variables hold. None of the user's code is run to find them."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any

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


def secrets_in(variables: Mapping[str, Any], *, are_settings: bool = False) -> set[str]:
    found: set[str] = set()
    for name, value in list(variables.items()):
        try:
            found.update(_in(name, value, MAX_DEPTH, are_settings))
        except Exception:  # Any object can fail in any way, and a thread may be changing it.
            continue
    return found


def _in(name: str, value: Any, depth: int, is_setting: bool = False) -> Iterator[str]:
    kind = type(value)
    if kind is bytes and certainty(name):
        yield from _in(name, repr(value[:MAX_CHARACTERS])[2:-1], depth)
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
    # In `api_keys = {"maps": ...}`, the outer name speaks for each entry.
    speaks = name.lower().endswith(("keys", "passwords", "secrets", "tokens"))
    has_any = False
    for place, (key, item) in enumerate(dict.items(entries)):
        if place >= FIRST_ENTRIES and not has_any:
            return
        own = key if type(key) is str else ""
        for secret in _in(name if speaks and not certainty(own) else own, item, depth - 1):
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
    if first := [one for item in islice(items, FIRST_ITEMS) for one in _in(name, item, depth - 1)]:
        yield from first
        yield from (one for item in items for one in _in(name, item, depth - 1))


def _in_library_object(name: str, value: Any) -> Iterator[str]:
    if _is_a(value, "pandas", "DataFrame") or _is_a(value, "polars", "DataFrame"):
        labels = list(
            map(str, value.columns if type(value.columns) is list else value.columns.array)
        )
        is_pandas = _is_a(value, "pandas", "DataFrame")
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


def _in_pairs(pairs: Iterable[tuple[object, object]]) -> Iterator[str]:
    """Settings that were read as a table, with each one's name beside it."""
    for name, value in pairs:
        is_text = type(name) is str and type(value) is str
        if is_text and " " not in str(name) + str(value) and is_secret(str(name), str(value)):
            yield from [str(value)] if is_mixed(str(value)) else []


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
