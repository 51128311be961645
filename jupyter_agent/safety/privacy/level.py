"""A kernel's privacy level, which lasts until the user changes it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...base.metadata import Cell, marker_of
from ...base.settings import Settings, load_settings

#: From the loosest to the strictest.
LEVELS = ("full", "schema", "local")

_FLAG = re.compile(r"\s*%%agent[ \t]+(?=-)(?:[^\n]*[ \t])?--privacy[= \t]+['\"]?(\w+)")
_WITHHELD = {
    "schema": "Earlier turns are still sent without their values.",
    "local": "The turns made under local are not sent.",
}


class Level:
    def __init__(self) -> None:
        #: The level of the last prompt, and the configured level at that time.
        self._last = self._configured = ""
        #: What the notebook's earlier prompts had. It can only tighten.
        self._recorded = ""
        self._seen: set[tuple[str, str, str]] = set()

    def hear(self, cells: Sequence[Cell]) -> None:
        """Notes the levels of prompts that another kernel may have answered. The last counts."""
        for cell in cells:
            key = cell["id"], cell["source"], marker_of(cell).get("run", "")
            if key not in self._seen and (level := _level_of(cell)):
                self._seen.add(key)
                self._recorded = level

    def hear_notebook(self, cells: Sequence[Cell], cell_id: str) -> None:
        """The nearest prompt above counts, or else the nearest below."""
        place = next((i for i, cell in enumerate(cells) if cell["id"] == cell_id), len(cells))
        self.hear([*reversed(cells[place + 1 :] if not self._last else ()), *cells[: place + 1]])

    def settings(self, flags: Mapping[str, Any]) -> tuple[Settings, list[str]]:
        """The next prompt's settings, and the notices about its level."""
        settings = load_settings(flags)
        flag = settings.privacy if flags.get("privacy") else None
        configured = load_settings({**flags, "privacy": None}).privacy if flag else settings.privacy
        settings.privacy, notices = self._choose(configured, flag)
        return settings, notices

    def _choose(self, configured: str, flag: str | None) -> tuple[str, list[str]]:
        if flag or (self._configured and configured != self._configured):
            level = flag or configured
            before = self._last or strictest(configured, self._recorded)
            why = ""
        else:
            level = strictest(self._last or configured, self._recorded)
            before = self._last or configured
            why = ", as it was for another prompt here"
        self._last, self._configured, self._recorded = level, configured, ""
        if level == before:
            return level, []
        notice = f"Privacy is now {level}{why}. It stays so until you change it with --privacy."
        return level, [f"{notice} {_WITHHELD.get(before, '')}".strip()]


def _level_of(cell: Cell) -> str:
    """The level that a prompt had, or "". The cell may be from anywhere."""
    summary, flag = marker_of(cell).get("summary"), _FLAG.match(cell["source"])
    if not (summary or flag):  # As for most cells, and each prompt goes through them all.
        return ""
    levels = [summary.get("privacy") if isinstance(summary, dict) else "", flag and flag[1]]
    return strictest(*levels)


def levels_of_runs(cells: Sequence[Cell]) -> Iterator[tuple[str, str]]:
    """A run that broke off has no record, and had the level of the prompt before it."""
    level = ""
    for cell in cells:
        level = _level_of(cell) or level
        if run := marker_of(cell).get("run"):
            yield run, level


def strictest(*levels: object) -> str:
    return next((level for level in reversed(LEVELS) if level in levels), "")
