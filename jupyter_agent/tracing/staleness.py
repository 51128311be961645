"""Whether a cell still shows the numbers that were traced to it.

`traced.ts` is the twin of this file, and both are tested against `tests/fixtures/tracing.json`.
An entry has a claim's `text` and `cell`, and either the string `shown` (a date, say) or the range
`low` to `high`. `ignore` counts the numbers in that range that weren't evidence, like row labels.
"""

import re
from typing import Any

_NUMBER = re.compile(
    r"(?<![\w.])(?:-[$€£]?)?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?",
    re.ASCII,
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_DECORATION = re.compile("[$€£,]")


def numbers_in(text: str) -> list[float]:
    found = " ".join(_NUMBER.findall(text.replace("−", "-")))
    return list(map(float, _DECORATION.sub("", found).split()))


def no_longer_shown(stored: object, cell_id: str, output_text: str) -> list[str]:
    """The claims traced to this cell that its outputs now lack. Malformed entries are skipped."""
    entries = stored if isinstance(stored, list) else []
    ours = [e for e in entries if isinstance(e, dict) and e.get("cell") == cell_id]
    shown = _COLOUR.sub("", output_text) if ours else ""
    numbers = numbers_in(shown)
    gone = (e.get("text") for e in ours if _is_gone(e, shown, numbers))
    return list(dict.fromkeys(text for text in gone if isinstance(text, str)))


def _is_gone(entry: dict[str, Any], text: str, numbers: list[float]) -> bool:
    if isinstance(entry.get("shown"), str):
        return entry["shown"] not in text
    bounds: list[Any] = [entry.get("low"), entry.get("high"), entry.get("ignore", 0)]
    if any(type(bound) not in (int, float) for bound in bounds):
        return False
    low, high, ignore = bounds
    return bool(sum(low <= number <= high for number in numbers) <= ignore)
