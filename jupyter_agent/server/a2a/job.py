"""One task's run, and its events as the task's states and artifacts."""

import asyncio

from a2a.helpers import new_raw_part, new_text_part
from a2a.server.tasks import TaskUpdater
from a2a.types import Message
from nbformat import from_dict, writes
from nbformat.v4 import new_markdown_cell, new_notebook

from ...markdown import fenced
from ...notebook.files import KERNELSPEC
from ...notebook.metadata import Cell
from ..handler import Json
from ..runs import Run
from .card import NOTEBOOK_TYPE
from .contexts import Context
from .messages import KEY

_FACTS = ("stop_reason", "untraced", "warnings", "usage")


class Job:
    def __init__(self, run: Run, context: Context, prompt: str) -> None:
        self.run, self._context, self._prompt = run, context, prompt
        #: What the client has been asked and has not answered.
        self.question: Json | None = None
        #: A question has lapsed, so a late answer might be taken for the next one's.
        self.has_lapsed = False
        self._is_cancelled = self._has_ended = False
        self._reported = 0
        self._reporting = asyncio.Lock()

    async def report(self, updater: TaskUpdater) -> None:
        """Until the run ends or asks something."""
        async with self._reporting:
            while not self._has_ended and not self.question:
                event = await self.run.record.event(self._reported)
                self._reported += 1
                await self._tell(event, updater)

    async def cancel(self, updater: TaskUpdater) -> None:
        self._is_cancelled, self.question = True, None
        await self.run.stop()
        await self.report(updater)

    async def _tell(self, event: Json, updater: TaskUpdater) -> None:
        match event["type"]:
            case "run_started" | "question_answered":
                await updater.start_work()
            case "step_started":
                await updater.start_work(_said(updater, fenced(event["code"], "python")))
            case "notice":
                await updater.start_work(_said(updater, event["text"]))
            case "question_asked" if not self._is_cancelled:
                self.question = event
                await updater.requires_input(_said(updater, _in_words(event), event))
            case "error":
                self._has_ended = True
                await updater.failed(_said(updater, event["message"]))
            case "run_finished":
                self._has_ended = True
                await self._finish(event, updater)

    async def _finish(self, event: Json, updater: TaskUpdater) -> None:
        facts = {name: event.get(name) for name in _FACTS}
        if event["answer"]:
            answer = new_text_part(event["answer"], "text/markdown")
            await updater.add_artifact([answer], name="answer", metadata={KEY: facts})
        if event["cells"]:
            self._context.cells += [new_markdown_cell(fenced(self._prompt, "text"))]
            self._context.cells += event["cells"]
            file = new_raw_part(_as_file(self._context.cells), NOTEBOOK_TYPE, "analysis.ipynb")
            await updater.add_artifact([file], name="notebook")
        reason = event["stop_reason"]
        if reason == "answered":
            await updater.complete()
        else:
            why = event["error"] or f"The run ended before it was done ({reason})."
            end = updater.cancel if reason == "stopped" else updater.failed
            await end(_said(updater, why, facts))


def _said(updater: TaskUpdater, text: str, facts: Json | None = None) -> Message:
    metadata = {KEY: facts} if facts else None
    return updater.new_agent_message([new_text_part(text, "text/markdown")], metadata)


def _in_words(question: Json) -> str:
    parts = [question["text"], question["code"] and fenced(question["code"])]
    parts += [f"- {option}" for option in question["options"]]
    if "reply" not in question["choices"]:
        parts.append(f"Begin your answer with one of: {', '.join(question['choices'])}.")
    return "\n\n".join(filter(None, parts))


def _as_file(cells: list[Cell]) -> bytes:
    notebook = new_notebook(cells=from_dict(cells), metadata={"kernelspec": KERNELSPEC})
    text: str = writes(notebook)
    return text.encode(errors="replace")
