"""Whether a cell still shows the numbers that were traced to it.

`traced.ts` mirrors this file, and both are tested against `tests/fixtures/tracing.json`.
An entry has a claim's `text` and `cell`, and either the string `shown` (a date, say) or the range
`low` to `high`. `ignore` counts the numbers in that range that weren't evidence, like row labels.
With `after` and `skip`, the number must come `skip` numbers after that label, on its line.
"""

import re
from typing import Any

NUMBER = re.compile(
    r"(?<![\w.])(?:-[$€£]?)?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?",
    re.ASCII,
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
DECORATION = re.compile("[$€£,]")


def numbers_in(text: str) -> list[float]:
    found = " ".join(NUMBER.findall(text.replace("−", "-")))
    return list(map(float, DECORATION.sub("", found).split()))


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
    after, skip = entry.get("after"), entry.get("skip")
    if isinstance(after, str) and type(skip) is int and skip >= 0:
        rests = (
            line[line.index(after) + len(after) :] for line in text.split("\n") if after in line
        )
        return not any(low <= one <= high for rest in rests for one in numbers_in(rest)[skip:][:1])
    return bool(sum(low <= number <= high for number in numbers) <= ignore)
