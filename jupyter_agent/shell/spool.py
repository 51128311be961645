"""A program's output, of which only the beginning and the end are kept."""

import re
import threading

from ..agent.events import Output
from ..notebook.outputs import append_outputs, stream

HEAD_CHARACTERS = 200_000
TAIL_CHARACTERS = 10_000
#: A program that prints more than this, with nobody reading, is ended.
FLOOD_CHARACTERS = 50_000_000

# A secret that was cut in two would not be recognised, so cuts are made between words.
_LONGEST_WORD = 500
_FIRST_WORD = re.compile(rf"\A\S{{0,{_LONGEST_WORD}}}(?!\S)")


class Spool:
    """Written by a thread for each stream, and read by the run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._clear()

    def _clear(self) -> None:
        self._head: list[tuple[str, str]] = []
        self._tail, self._shown = "", 0
        #: The characters that were written since the last `take`.
        self.size = 0

    def write(self, name: str, text: str) -> None:
        with self._lock:
            room = max(HEAD_CHARACTERS - self.size, 0)
            self.size += len(text)
            if text[:room]:
                self._head.append((name, text[:room]))
            self._tail = (self._tail + text[room:])[-TAIL_CHARACTERS:]

    def fresh(self) -> list[Output]:
        """What has come since the last call, for showing it live."""
        with self._lock:
            pieces, self._shown = self._head[self._shown :], len(self._head)
        return _joined(pieces)

    def take(self) -> list[Output]:
        with self._lock:
            outputs, tail, size = _joined(self._head), self._tail, self.size
            self._clear()
        if size > HEAD_CHARACTERS + len(tail):
            last = outputs[-1]["text"]
            outputs[-1]["text"] = _FIRST_WORD.sub("", last[::-1])[::-1]
            tail = f"\n[{size:,} characters were printed. The last:]\n{_FIRST_WORD.sub('', tail)}"
        if tail:
            append_outputs(outputs, [stream(outputs[-1]["name"], tail)])
        return outputs


def _joined(pieces: list[tuple[str, str]]) -> list[Output]:
    outputs: list[Output] = []
    append_outputs(outputs, (stream(*piece) for piece in pieces))
    return outputs
