"""Whether an answer's numbers are what a fresh run gives."""

import re
from collections.abc import Callable, Container
from typing import Any

from ..agent.events import Output
from ..notebook.metadata import Cell, own_marker
from ..notebook.stale import watched_text
from ..tracing import Evidence, no_longer_shown, trace
from ..tracing.marks import links_in


def faults_of(
    answer: Cell,
    outputs: dict[str, list[Output]],
    in_notebook: Container[str],
    look_up: Callable[[str, str], str],
) -> list[str]:
    """`outputs` are those of the exported cells, and `look_up` describes a variable."""
    marker, faults = own_marker(answer), []
    if marker.get("stale") and "**Stale:**" in answer["source"]:
        return ["The answer is marked as stale."]
    for entry in _entries(answer, "traced"):
        cell = str(entry.get("cell"))
        text = watched_text(outputs[cell]) if cell in outputs else None
        if cell not in in_notebook:
            faults.append(f"{entry['text']} came from a cell that is gone.")
        elif text is not None and no_longer_shown([entry], cell, text):
            faults.append(f"Its cell no longer shows {entry['text']}.")
    for claim, cell in links_in(answer["source"]):
        # A number that was edited inside its link has no entry.
        if cell in outputs and not any(_has(claim, one) for one in _entries(answer, "traced")):
            found = trace(claim, "", [Evidence(cell, "", watched_text(outputs[cell]) or "")])
            faults += (f"Its cell doesn't show {number}." for number in found.untraced)
    for entry in _entries(answer, "described"):
        variable = str(entry.get("variable"))
        text = look_up(variable, str(entry.get("reference", "")))
        if no_longer_shown([entry | {"cell": ""}], "", text):
            faults.append(f"{variable} no longer gives {entry['text']}.")
    return list(dict.fromkeys(faults))


def _entries(answer: Cell, field: str) -> list[dict[str, Any]]:
    """Less those that the user has since edited out of the text."""
    stored = own_marker(answer).get(field)
    entries = (one for one in (stored if isinstance(stored, list) else ()) if isinstance(one, dict))
    return [
        one for one in entries if isinstance(one.get("text"), str) and _has(answer["source"], one)
    ]


def _has(text: str, entry: dict[str, Any]) -> bool:
    claim = re.escape(entry["text"].lstrip("\\$"))
    return bool(re.search(rf"(?<!\d){claim}(?!\d)", text))
