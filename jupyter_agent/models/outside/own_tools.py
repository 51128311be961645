"""An outside agent's own tools, where they could not be switched off: asked about, and named."""

import json
import re
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from acp import schema

from ...agent.approvals import Approvals
from ...agent.events import Event, Notice, Progress, QuestionAsked
from ...agent.questions import Answer
from ...base.text import clipped
from .launches import SERVER

Report = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

MAX_TITLE_CHARACTERS = 200
_CHANGING_KINDS = ("execute", "edit", "delete", "move")


class OwnTools:
    def __init__(self, agent: str, our_tools: Sequence[str]) -> None:
        self._agent = agent
        tool = f"(?:{'|'.join(map(re.escape, our_tools))})"
        # Each agent has its own way to join a server's name to a tool's. Gemini's is in the id.
        self._our_name = re.compile(rf"(?:mcp[\W_]+)?{SERVER}[\W_]+{tool}(?:_.*)?")
        #: What has been reported of each call under way. A later report has only what changed.
        self._calls: dict[str, dict[str, Any]] = {}

    def is_ours(self, report: Report) -> bool:
        """The model may choose the title of a shell command, so the name alone is not enough."""
        call = self._merged(report)
        given = call.get("raw_input")
        if isinstance(given, dict) and given.keys() == {"server", "tool", "arguments"}:
            return bool(given["server"] == SERVER)  # Codex, which gives it the shell's kind.
        names = call.get("name") or call["first_title"], report.tool_call_id
        return call.get("kind", "other") == "other" and any(map(self._our_name.fullmatch, names))

    def follow(self, report: Report) -> Iterator[Event]:
        call = self._merged(report)
        is_own = not self.is_ours(report)
        if report.status in ("completed", "failed"):
            del self._calls[report.tool_call_id]
        if is_own and report.status == "completed" and call.get("kind") in _CHANGING_KINDS:
            yield Notice(
                text=f"{self._agent} used a tool of its own, which leaves no cell and which Undo "
                f"can't take back: {_title(call)}",
                is_warning=True,
            )

    def permit(self, report: Report, approvals: Approvals) -> Generator[Event, None, bool]:
        """Our own tools ask for themselves, when they know what the code would do."""
        if self.is_ours(report) or (approvals.level == "none" and not approvals.rules):
            return True
        call = self._merged(report)
        yield Progress(text="Working")  # Or the wait for the user would be blamed on the agent.
        text = (
            f"{self._agent} asks to use a tool of its own, which is not guarded and can't be "
            f"undone: {_title(call)}. Allow it?"
        )
        details = {key: call[key] for key in ("raw_input", "content", "locations") if call.get(key)}
        shown = json.dumps(details.get("raw_input", details), indent=1, ensure_ascii=False)
        question = QuestionAsked(kind="confirm", text=text, code=shown if details else "")
        if approvals.dialogue.ask(question) == Answer("yes"):
            return True
        yield Notice(text=f"Not approved: {_title(call)}")
        return False

    def _merged(self, report: Report) -> dict[str, Any]:
        call = self._calls.setdefault(report.tool_call_id, {"first_title": report.title or ""})
        call |= report.model_dump(exclude_none=True)
        return call


def _title(call: dict[str, Any]) -> str:
    return clipped(" ".join(call.get("title", "no name given").split()), MAX_TITLE_CHARACTERS)
