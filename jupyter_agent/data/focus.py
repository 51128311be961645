"""What a request or a step is about, so that those things are described first."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_NUMBER = re.compile(r"\d+")


def _words(text: str) -> set[str]:
    return {word.casefold().removesuffix("s") or "s" for word in _WORD.findall(text)}


@lru_cache(maxsize=5000)
def _numbers_and_words(label: str) -> tuple[list[str], set[str]]:
    return _NUMBER.findall(label), _words(label)


class Focus:
    """`text` is a request, or the arguments of a tool call."""

    def __init__(self, text: str = "") -> None:
        #: Whether the text is from a tool call, so that the model has written it.
        self.is_call = False
        with suppress(ValueError, AttributeError, RecursionError):
            text = "\n".join(map(str, json.loads(text, strict=False).values()))
            self.is_call = True
        self.text = text
        self._names = set(re.findall(r"\w+", text.casefold()))
        self._words = _words(text)

    def names(self, name: str) -> bool:
        # Some languages put no space between words.
        return name.casefold() in self._names or (not name.isascii() and name in self.text)

    def mentioned(self, labels: Iterable[str]) -> list[str]:
        """The labels that the text mentions, best first: "body mass" finds 'body_mass_g'."""
        scores = {label: self._score(label) for label in labels} if self.text else {}
        return sorted((label for label in scores if scores[label] > 0.5), key=lambda x: -scores[x])

    def _score(self, label: str) -> float:
        if self.names(label.strip("'\"")):
            return 2
        numbers, words = _numbers_and_words(label)
        # Among numbered columns, the number is the only difference.
        if not self._words.issuperset(numbers):
            return 0
        return len(words & self._words) / len(words) if words else 0
