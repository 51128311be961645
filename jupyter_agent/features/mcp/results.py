"""Sorting a call's result into words, and files for the working folder."""

import base64
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ...agent.observations import shorten
from .config import without
from .tables import Table, table_in
from .texts import table_in_text

MAX_FILES = 4
# Of a table that is loaded, the model reads this much. It computes with the rest.
PREVIEW_CHARACTERS = 1500

_PICTURES = {"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp"}
_DATA_FILES = {
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "application/vnd.apache.parquet": ".parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
}


@dataclass(frozen=True)
class File:
    suffix: str
    content: bytes
    #: What the model reads of it once it is loaded, and what it reads if it can't be.
    preview: str = ""
    whole: str = ""
    #: What is in doubt about it, in our own words.
    note: str = ""

    @property
    def is_picture(self) -> bool:
        return self.suffix in _PICTURES.values()


@dataclass
class Parts:
    texts: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    #: A key was taken out of a table, which is therefore not as it came.
    was_masked: bool = False


def parts_of(result: dict[str, Any], secrets: Collection[str], *, may_guess: bool = True) -> Parts:
    """Unless it `may_guess`, nothing that could well be a value becomes a column's name."""
    parts, structured = Parts(), result.get("structuredContent")
    for block in result.get("content", ()):
        _add_block(parts, block, secrets)
    # Servers wrap a plain value, and send a copy as text for older clients.
    if isinstance(structured, dict) and len(structured) == 1:
        ((key, value),) = structured.items()
        if key == "result" or value in parts.texts:
            parts.texts, structured = _beyond(structured, parts.texts), value
    if structured is not None:
        written = structured if isinstance(structured, str) else _json(structured)
        others = _beyond(structured, parts.texts)
        if table_in(structured):  # It may have come as CSV or Markdown too.
            others = [*filter(None, map(_without_table, others))]
        parts.texts = [*others, written]
    elif parts.texts[1:] and table_in(records := list(map(_parsed, parts.texts))):
        parts.texts = [_json(records)]  # It sent a block for each row.
    if not result.get("isError"):
        _take_tables(parts, secrets, may_guess)
    if (more := len(parts.files) - MAX_FILES) > 0:
        parts.texts += [file.whole for file in parts.files[MAX_FILES:] if file.whole]
        parts.texts.append(f"[{more} more tables or pictures were not saved]")
        del parts.files[MAX_FILES:]
    return parts


def _add_block(parts: Parts, block: dict[str, Any], secrets: Collection[str]) -> None:
    inner = block.get("resource") or block
    kind = str(inner.get("mimeType") or "").partition(";")[0].strip().lower()
    text, encoded = inner.get("text"), inner.get("blob") or inner.get("data")
    content = _decoded(encoded) if encoded else b""
    if content and kind.startswith("text/") and any(key.encode() in content for key in secrets):
        text = content.decode(errors="replace")
    if text is not None and kind in _DATA_FILES:
        _add_table(parts, Table(_DATA_FILES[kind], text), secrets)
    elif text is not None:
        parts.texts.append(text)
    elif content and (suffix := (_PICTURES | _DATA_FILES).get(kind)):
        parts.files.append(File(suffix, content))
    elif block["type"] == "resource_link":
        parts.texts.append(f"[a link to {block.get('name')}: {block.get('uri')}]")
    else:
        parts.texts.append(f"[{kind or block['type']} content, which can't be used here]")


def _without_table(text: str) -> str:
    table = table_in_text(text)
    return table.around if table else text


def _take_tables(parts: Parts, secrets: Collection[str], may_guess: bool) -> None:
    texts, parts.texts = parts.texts, []
    for text in texts:
        left = text
        for _ in range(MAX_FILES):
            if (table := table_in_text(left, may_guess=may_guess)) is None:
                break
            _add_table(parts, table, secrets)
            left = table.around
        parts.texts += [left] * bool(left)


def _add_table(parts: Parts, table: Table, secrets: Collection[str]) -> None:
    text = without(secrets, table.text)
    parts.was_masked |= text != table.text
    parts.texts += [table.rest] * bool(table.rest)
    whole = without(secrets, table.original) or text
    preview = shorten(whole, PREVIEW_CHARACTERS)
    content = text.encode(errors="replace")
    parts.files.append(File(table.suffix, content, preview, whole, table.note))


def _beyond(structured: Any, texts: list[str]) -> list[str]:
    """The texts that are no copy of the structured result, or of one of its items."""
    values = [structured, *(structured if isinstance(structured, list) else ())]
    copies = {json.dumps(value, sort_keys=True) for value in values}
    return [
        text
        for text in texts
        if not copies & {json.dumps(text), json.dumps(_parsed(text), sort_keys=True)}
    ]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _decoded(encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded)
    except ValueError:
        return b""
