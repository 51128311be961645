"""A call's result: text for the model, and files that each get a cell that needs no server."""

import base64
import json
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...agent.actions import ActionTaken
from ...agent.effects import Effect
from ...agent.events import Notice
from ...agent.observations import shorten
from ...agent.tool import ToolContext, ToolResult
from ...analyst.steps import StepEndedError, Steps
from ...analyst.tools.load_data import LoadDataTool
from ...base.errors import AgentError
from ...code.writing import numbered_names
from ...data.figures.pictures import for_the_model
from .config import mask_keys
from .json_tables import Table, table_in
from .text_tables import table_in_text

MAX_FILES = 4
MAX_STEM = 50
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
    #: The model reads `preview` if the file is loaded, and `whole` if it can't be.
    preview: str = ""
    whole: str = ""
    #: What is in doubt. It quotes no value from the file.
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
    """Without `may_guess`, nothing that could well be a value becomes a column's name."""
    parts, structured = Parts(), result.get("structuredContent")
    for block in result.get("content", ()):
        _add_block(parts, block, secrets)
    # Servers wrap a plain value, and send a copy as text for older clients.
    if isinstance(structured, dict) and len(structured) == 1:
        ((key, value),) = structured.items()
        if key == "result" or value in parts.texts:
            parts.texts, structured = _without_copies(structured, parts.texts), value
    if structured is not None:
        written = structured if isinstance(structured, str) else _json(structured)
        others = _without_copies(structured, parts.texts)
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
        if left:
            parts.texts.append(left)


def _add_table(parts: Parts, table: Table, secrets: Collection[str]) -> None:
    text = mask_keys(secrets, table.text)
    parts.was_masked |= text != table.text
    if table.rest:
        parts.texts.append(table.rest)
    whole = mask_keys(secrets, table.original) or text
    preview = shorten(whole, PREVIEW_CHARACTERS)
    content = text.encode(errors="replace")
    parts.files.append(File(table.suffix, content, preview, whole, table.note))


def _without_copies(structured: Any, texts: list[str]) -> list[str]:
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


@dataclass(frozen=True)
class Saver:
    loader: LoadDataTool
    steps: Steps
    variables: Callable[[], Mapping[str, Any]]

    def save(self, file: File, label: str, context: ToolContext) -> ToolResult:
        """Never fails the call, which has had its effect: the model then reads the text."""
        pictures: tuple[bytes, ...] = ()
        if file.is_picture:
            encoded = base64.b64encode(file.content).decode()
            if not (pictures := for_the_model([{"data": {"image/png": encoded}}])):
                return ToolResult.said("[a picture that can't be read]")
        try:
            name = _write(file, label, context)
            if pictures:
                return self._show(name, pictures, context)
            return self._load(name, file, context)
        except (OSError, AgentError) as error:
            safe = "The result could not be kept in the notebook."
            context.emit(Notice(text=f"{safe} {error}"))
            return ToolResult(f"{safe} {error}\n{file.whole}", images=pictures, safe=safe)
        except StepEndedError as ended:
            return ended.result

    def _load(self, name: str, file: File, context: ToolContext) -> ToolResult:
        from ...data.files.plan import name_after

        variable = name_after(name, self.variables())
        _, report = self.loader.load([name], context, into=variable)
        if file.note:
            context.emit(Notice(text=file.note))
        text = "\n".join(filter(None, [report, file.note, file.preview]))
        return ToolResult(text, safe=f"Loaded {name} as {variable}. {file.note}".strip())

    def _show(self, name: str, pictures: tuple[bytes, ...], context: ToolContext) -> ToolResult:
        # Not by the name `Image`, which may be Pillow's in the user's notebook.
        code = f'import IPython.display\n\nIPython.display.Image(filename="{name}")'
        step, _ = self.steps.run(code, context)
        shown = ", and shown to the user" if step.status == "ok" else ""
        text = f"[picture saved as {name}{shown}]"
        return ToolResult(text, images=pictures, safe=text)


def _write(file: File, label: str, context: ToolContext) -> str:
    """Write under a free name, unless a file already has this very content."""
    stem = re.sub(r"\W+", "_", label)[-MAX_STEM:].strip("_") or "result"
    for name in numbered_names(stem):
        path = Path(name + file.suffix)
        if not os.path.lexists(path):
            break
        is_as_long = path.is_file() and path.stat().st_size == len(file.content)
        if is_as_long and not path.is_symlink() and path.read_bytes() == file.content:
            return path.name
    creation = Effect("create", os.path.realpath(path))
    if approvals := context.approvals:
        decision = approvals.of_effects(f"# Save the result as {path}", [creation])
        if not decision.agrees:
            raise AgentError(decision.refusal or "The user did not want it saved.")
    with path.open("xb") as opened:
        try:
            opened.write(file.content)
            opened.flush()
        except OSError:
            path.unlink()
            raise
    context.emit(ActionTaken(effects=(creation,)))
    return path.name
