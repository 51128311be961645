"""A small model, asked to rewrite one cell. It can't be trusted to call the tool itself."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ..agent.messages import Message, ToolCall, said
from ..agent.model import Model, Reply, Replying, Request
from ..agent.observations import plain
from ..errors import AgentError
from ..markdown import fenced
from ..models.reply_text import parse_reply
from ..notebook.metadata import Cell
from .chat import without_cell_names
from .model import OPEN_FENCE, generate
from .prompt import frames_in, schema

_SYSTEM = "You rewrite a cell of a Python notebook. Reply with the whole new cell, and no more."


class SmallEditor(Model):
    """Serves one run."""

    def __init__(self, model: Model, cell: Cell, wish: str, variables: Mapping[str, Any]) -> None:
        self._model, self._cell, self._wish, self._variables = model, cell, wish, variables
        self.name, self.destination = model.name, model.destination

    def reply(self, request: Request) -> Replying:
        results = [message for message in request.messages[-1:] if message.role == "tool"]
        if results:
            outcome = (
                "The change did not go through." if results[0].failed else "The cell was changed."
            )
            return Reply(Message("assistant", outcome))
        cell = self._cell
        error = plain(cell.get("error", "")).strip().rpartition("\n")[2]
        task = f"It fails with {error}\nCorrect it." if error else without_cell_names(self._wish)
        words = set(re.findall(r"\w+", cell["source"]))
        frames = frames_in({n: v for n, v in self._variables.items() if n in words}, words)
        data = schema(frames, cell["source"]) if frames else ""
        question = "\n\n".join(filter(None, [data, fenced(cell["source"], "python"), task]))
        messages = [said("system", _SYSTEM), said("user", question)]
        for attempt in range(2):
            parsed = parse_reply((yield from generate(self._model, messages, OPEN_FENCE, attempt)))
            code = json.loads(parsed.calls[0].arguments)["code"] if parsed.calls else ""
            if not parsed.unfinished and code.strip() not in ("", cell["source"].strip()):
                arguments = json.dumps({"cell": cell["id"], "source": code})
                return Reply(
                    Message("assistant", tool_calls=(ToolCall("", "edit_cell", arguments),))
                )
        raise AgentError(f"{self.name} found no change to propose. Try a stronger model.")
