"""Hiding secrets: those that are known, wherever they stand, and those that a text gives away."""

import html
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote

from .live import secrets_in
from .text import find_secrets

MASK = "***"
#: A shorter secret would match ordinary words and numbers, so it is masked by its context alone.
MIN_CHARACTERS = 6
# So much of its start tells a secret that was cut short, or that stands inside a word.
_LONG = 12
# With more secrets than this, as in a column, it is quicker to go through the text's words.
_FEW = 100

#: The keys from settings that this process has seen. One that was replaced may still be valid.
remembered: set[str] = set()

Json = TypeVar("Json")


def remember(keys: Iterable[str]) -> None:
    remembered.update(key for key in keys if len(key) >= MIN_CHARACTERS)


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
        return Masker().knowing([*found, *keys, *remembered])

    def knowing(self, secrets: Iterable[str]) -> "Masker":
        more = {secret for secret in secrets if len(secret) >= MIN_CHARACTERS} - self.known
        return Masker(self.known | more) if more else self

    def learning_from(self, texts: Iterable[str]) -> "Masker":
        """What one text gives away may stand in another with nothing around it."""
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
        for start, spellings in self._starts_in(text):
            for found in re.finditer(re.escape(start), text):
                ends = [_end_of(spelling, text, found.start()) for spelling in spellings]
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
            for spelling in _spellings(secret):
                starts.setdefault(spelling[:MIN_CHARACTERS], []).append(spelling)
        return starts


@lru_cache(maxsize=4)
def _in_environment(entries: tuple[tuple[str, str], ...]) -> set[str]:
    return secrets_in(dict(entries), are_settings=True)


def _spellings(secret: str) -> set[str]:
    if secret.isalnum() and secret.isascii():
        return {secret}
    data = secret.encode(errors="replace")
    escaped = {repr(secret)[1:-1], html.escape(secret), html.escape(secret, quote=False)}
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
