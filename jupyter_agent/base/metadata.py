"""What the agent stores in a cell, under `metadata.jupyter_agent`. See docs/notebooks.md."""

import re
import zlib
from collections.abc import Mapping
from typing import Any, Literal

KEY = "jupyter_agent"
VERSION = 1
SKIP_TAG = "skip-execution"
RAISES_TAG = "raises-exception"

Cell = dict[str, Any]  # A cell, as nbformat stores it.
#: One of a cell's outputs, as nbformat stores it.
Output = dict[str, Any]
Role = Literal["prompt", "step", "remark", "answer"]


def source_hash(source: str) -> str:
    """Detects edits to a source. The JupyterLab extension computes the same hash.

    CRC-32, because a page that isn't served over HTTPS has no SHA.
    """
    data = source.strip(" \t\r\n").replace("\r\n", "\n").encode("utf-8", "replace")
    return f"{zlib.crc32(data):08x}"


def new_marker(run: str, role: Role, cell_id: str, source: str, **more: Any) -> dict[str, Any]:
    identity = {"cell": cell_id, "hash": source_hash(source)}
    return {"version": VERSION, "run": run, "role": role, **identity, **more}


def marker_of(cell: Mapping[str, Any]) -> dict[str, Any]:
    marker = cell.get("metadata", {}).get(KEY)
    return marker if isinstance(marker, dict) and isinstance(marker.get("run"), str) else {}


def is_edited(cell: Mapping[str, Any]) -> bool:
    return marker_of(cell).get("hash") != source_hash(cell["source"])


def own_marker(cell: Mapping[str, Any]) -> dict[str, Any]:
    """A cell's marker, unless it was pasted from another cell."""
    marker = marker_of(cell)
    return marker if marker.get("cell") == cell.get("id") else {}


def is_answered(cell: Mapping[str, Any]) -> bool:
    return own_marker(cell).get("answered") is True and not is_edited(cell)


def remarks_of(prompt: Mapping[str, Any]) -> list[str]:
    """What the user said during this prompt's run."""
    stored = own_marker(prompt).get("remarks")
    texts = map(str, stored) if isinstance(stored, list) else ()
    return [text for text in texts if text.strip()]


def is_prompt(source: str) -> bool:
    """Whether a cell is a `%%agent` request or an `%agent` command."""
    return re.match(r"\s*(%|(#.*\n\s*)*)%agent(\s|$)", source) is not None
