"""A result's tables and pictures as files, each with a cell that needs no server."""

import base64
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..agent.deeds import Acted
from ..agent.effects import Effect
from ..agent.events import Notice
from ..agent.tool import ToolContext, ToolResult
from ..errors import AgentError
from ..figures.pictures import for_the_model
from ..spelling import numbered_names
from ..tools.load_data import LoadDataTool
from ..tools.python import PythonTool, StepEndedError
from .results import File

MAX_STEM = 50


@dataclass(frozen=True)
class Saver:
    loader: LoadDataTool
    python: PythonTool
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
            return (
                self._show(name, pictures, context) if pictures else self._load(name, file, context)
            )
        except (OSError, AgentError) as error:
            told = f"The result could not be kept in the notebook. {error}"
            context.emit(Notice(text=told))
            safe = "The result could not be kept in the notebook."
            return ToolResult(f"{told}\n{file.whole}", images=pictures, safe=safe)
        except StepEndedError as ended:
            return ended.result

    def _load(self, name: str, file: File, context: ToolContext) -> ToolResult:
        from ..data.files.names import name_after

        variable = name_after(name, self.variables())
        _, report = self.loader.load([name], context, into=variable)
        if file.note:
            context.emit(Notice(text=file.note))
        text = "\n".join(filter(None, [report, file.note, file.preview]))
        return ToolResult(text, safe=f"Loaded {name} as {variable}. {file.note}".strip())

    def _show(self, name: str, pictures: tuple[bytes, ...], context: ToolContext) -> ToolResult:
        # Not by the name `Image`, which may be Pillow's in her notebook.
        code = f'import IPython.display\n\nIPython.display.Image(filename="{name}")'
        step, _ = self.python.run(code, context)
        told = f"[picture saved as {name}{', and shown to the user' * (step.status == 'ok')}]"
        return ToolResult(told, images=pictures, safe=told)


def _write(file: File, label: str, context: ToolContext) -> str:
    """Under a name that is free, or that has this very content already."""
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
    context.emit(Acted(effects=(creation,)))
    return path.name
