"""Widgets as static outputs."""

from collections.abc import Iterator
from typing import Any

from nbformat import ValidationError, validate

from ..agent.observations import IPYWIDGET_MIME
from ..notebook.metadata import KEY
from ..notebook.protocol import VIEW_MIME, WIDGET_MIME
from .outputs import Output

_STATE_MIME = "application/vnd.jupyter.widget-state+json"
_LIVE = (VIEW_MIME, WIDGET_MIME, IPYWIDGET_MIME)


def static_outputs(outputs: list[Output], saved: object) -> Iterator[Output]:
    """A widget gives way to what it held, or to the picture, HTML or text that came with it.

    `saved` is the notebook's `metadata.widgets`.
    """
    for output in outputs:
        data = output.get("data", {})
        rest = {mime: value for mime, value in data.items() if mime not in _LIVE}
        if len(rest) == len(data):
            yield output
        elif IPYWIDGET_MIME not in data:
            yield from [{**output, "data": rest}] if rest else []
        else:
            held = _held(
                _at(data, IPYWIDGET_MIME, "model_id"), _at(saved, _STATE_MIME, "state"), set()
            )
            # The mark tells verifying that a fresh run will have a widget here.
            metadata = {KEY: {"version": 1, "widget": True}}
            for bundle in filter(None, [*held] or [rest]):
                yield {"output_type": "display_data", "data": bundle, "metadata": metadata}


def _held(model_id: object, models: object, seen: set[str]) -> Iterator[dict[str, Any]]:
    """What the Output widgets under this one showed."""
    if not isinstance(model_id, str) or model_id in seen:
        return
    seen.add(model_id)
    outputs, children = (_at(models, model_id, "state", name) for name in ("outputs", "children"))
    for output in outputs if isinstance(outputs, list) else ():
        try:
            validate(output, "output", version=4, version_minor=5)
        except ValidationError:
            continue
        data = output.get("data") or {"text/plain": output.get("text") or output.get("evalue", "")}
        yield {mime: value for mime, value in data.items() if mime not in _LIVE}
    for child in children if isinstance(children, list) else ():
        yield from _held(str(child).removeprefix("IPY_MODEL_"), models, seen)


def _at(part: object, *keys: str) -> object:
    for key in keys:
        part = part.get(key) if isinstance(part, dict) else None
    return part
