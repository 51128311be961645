"""Collecting a step's messages as cell outputs."""

import base64
import io
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from ...agent.cell_edits import append_outputs, stream
from ...base.metadata import Output
from ...base.secrets import Masker
from ...notebook.masking import masked_outputs
from ..steps import OutputListener
from . import internals
from .internals import Json, Shell

# A loop that prints without end must not take the kernel's memory or freeze the page.
MAX_PRINTED_CHARACTERS = 5_000_000
KEPT_TAIL_CHARACTERS = 10_000

_OUTPUT_KINDS = {"stream", "display_data", "execute_result", "error", "clear_output"}


class StepCapture:
    """`displays` is shared between steps, so that a later one can update an earlier one's."""

    def __init__(
        self, listener: OutputListener, displays: dict[str, "StepCapture"], mask: Masker
    ) -> None:
        self.outputs: list[Output] = []
        self._listener, self._mask = listener, mask
        self._shown: list[Output] = []
        self._displays = displays
        self._display_ids: dict[int, str] = {}  # By position in `outputs`.
        self._lock = threading.RLock()
        self._clear_before_next = False
        self._capturing_widgets: set[str] = set()
        self._printed = 0
        self._tail = ""

    @contextmanager
    def active(self, shell: Shell) -> Iterator[None]:
        try:
            if internals.has_kernel(shell):
                with internals.diverted_messages(shell, self._take):
                    yield
            else:
                with (
                    internals.diverted_displays(shell, self._take),
                    redirect_stdout(_Stream("stdout", self)),
                    redirect_stderr(_Stream("stderr", self)),
                ):
                    yield
        finally:
            self._show_tail()

    def hide_secrets(self, mask: Masker) -> None:
        """Once more at the end: the step may have made new ones, or printed one in pieces."""
        with self._lock:
            self._mask = mask.knowing(self._mask.known)
            self.outputs = masked_outputs(self.outputs, self._mask)
            if self.outputs != self._shown:
                self._show(self.outputs, replace=True)

    def _show(self, outputs: Sequence[Output], *, replace: bool) -> None:
        safe = masked_outputs(outputs, self._mask)
        if replace:
            self._shown.clear()
        append_outputs(self._shown, safe)
        self._listener(safe, replace=replace)

    def _take(self, kind: str, content: Json) -> bool:
        if kind == "comm_msg":
            self._watch_output_widget(content)
        # Without the lock: the sender may hold another, which the listener is waiting for.
        if kind not in _OUTPUT_KINDS and kind != "update_display_data":
            return False
        with self._lock:
            if kind == "update_display_data":
                owner = self._displays.get(_display_id(content))
                return owner is not None and owner._update(content)
            # `with Output():` is captured by the front end, which needs the messages for that.
            if self._capturing_widgets:
                return False
            if kind == "clear_output":
                self._clear_before_next = True
                if not content.get("wait"):
                    self._add()
            elif kind == "stream":
                self._print(content["name"], content["text"])
            else:
                self._show_tail()
                self._add(_as_output(kind, content))
                if display_id := _display_id(content):
                    self._display_ids[len(self.outputs) - 1] = display_id
                    self._displays[display_id] = self
            return True

    def _watch_output_widget(self, content: Json) -> None:
        state = content.get("data", {}).get("state")
        if isinstance(state, dict) and "msg_id" in state:
            toggle = (
                self._capturing_widgets.add if state["msg_id"] else self._capturing_widgets.discard
            )
            toggle(content["comm_id"])

    def _add(self, *outputs: Output) -> None:
        replace, self._clear_before_next = self._clear_before_next, False
        if replace:
            self.outputs.clear()
            self._display_ids.clear()
        append_outputs(self.outputs, outputs)
        self._show(outputs, replace=replace)

    def _print(self, name: str, text: str) -> None:
        room = max(MAX_PRINTED_CHARACTERS - self._printed, 0)
        self._printed += len(text)
        if text[:room]:
            self._add(stream(name, _encodable(text[:room])))
        self._tail = (self._tail + text[room:])[-KEPT_TAIL_CHARACTERS:]

    def _show_tail(self) -> None:
        with self._lock:
            tail, self._tail = self._tail, ""
            if tail:
                note = f"\n[Over {MAX_PRINTED_CHARACTERS:,} characters were printed. The last:]\n"
                self._add(stream("stdout", note + _encodable(tail)))

    def _update(self, content: Json) -> bool:
        for index, display_id in self._display_ids.items():
            if display_id == _display_id(content):
                self.outputs[index] = _as_output("display_data", content)
        self._show(self.outputs, replace=True)
        return True


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, name: str, capture: StepCapture) -> None:
        self._name, self._capture = name, capture

    def write(self, text: str) -> int:
        self._capture._take("stream", {"name": self._name, "text": text})
        return len(text)


def _display_id(content: Json) -> str:
    return str((content.get("transient") or {}).get("display_id", ""))


def _encodable(text: str) -> str:
    """Half a surrogate pair could be neither sent to the model nor saved."""
    return text.encode("utf-8", "replace").decode()


def _as_output(kind: str, content: Json) -> Output:
    if kind == "error":
        output = {key: content[key] for key in ("ename", "evalue", "traceback")}
    else:
        output = {"data": content["data"], "metadata": content.get("metadata") or {}}
    if kind == "execute_result":
        output["execution_count"] = content["execution_count"]
    # Through JSON, so that it holds only what a notebook can, and none of the user's objects.
    text = json.dumps({"output_type": kind, **output}, default=_jsonable, ensure_ascii=False)
    cleaned: Output = json.loads(_encodable(text), parse_constant=lambda _: None)
    return cleaned


def _jsonable(value: Any) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.tolist() if hasattr(value, "tolist") else str(value)
