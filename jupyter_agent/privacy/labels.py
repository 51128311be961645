"""Which labels are names, that may be sent, and which may be values.

A label is a name if the user's data had it when she asked, or a file had it when it was read.
One that first turns up after a step is hidden for good, unless all its words are known already.
"""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"\w+")
# What pandas and the chart tool call the columns that they make.
_LIBRARY_WORDS = (
    "count size sum mean median min max std var nunique first last index level value variable "
    "proportion x y left right all total rows share"
)


class Labels:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._hidden: set[str] = set()
        self._words = set(_LIBRARY_WORDS.split())
        self._said: set[str] = set()

    def hear(self, texts: Iterable[str]) -> None:
        """What the user or the model said, and so has left the machine already."""
        for text in texts:
            self._said.update(_NAME.findall(text))
            self._words.update(_WORD.findall(text.casefold()))

    def admit(self, label: str, *, trusted: bool) -> bool:
        """Whether to show `label`. It is `trusted` if its holder is as the user has it."""
        if trusted and label not in self._hidden and label not in self._names:
            self._names.add(label)
            self._words.update(_WORD.findall(label.casefold()))
        if not (known := self.knows(label)):
            self._hidden.add(label)
        return known

    def knows(self, label: str) -> bool:
        bare = label.strip("'\"")
        words = _WORD.findall(bare.casefold())
        # Any code has small numbers in it, so a number among the words proves nothing.
        if label in self._names or (bare.isidentifier() and bare in self._said):
            return True
        return bool(words) and all(w in self._words and not w.isdigit() for w in words)

    def is_name(self, text: str) -> bool:
        """Whether a string in code is the name of a column, a table or a file."""
        return text in self._names or repr(text) in self._names
