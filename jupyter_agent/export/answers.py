"""Whether an answer's numbers are what a fresh run gives."""

from collections.abc import Callable, Container
from typing import Any

from ..agent.events import Output
from ..notebook.metadata import Cell, own_marker
from ..notebook.stale import watched_text
from ..tracing import no_longer_shown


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
        one for one in entries if isinstance(one.get("text"), str) and _has(answer, one["text"])
    ]


def _has(answer: Cell, claim: str) -> bool:
    return claim.lstrip("\\$") in answer["source"]
