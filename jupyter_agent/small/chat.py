"""A small model, asked in words. It gets lost in a history, so it sees only what is asked about."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..agent.messages import said
from ..agent.model import Model, Replying, Request
from ..markdown import fenced
from ..notebook.metadata import Cell
from .model import MAX_REPLY_TOKENS
from .prompt import frames_in, schema

_SYSTEM = "You help an analyst with her Python notebook. Answer in a few plain sentences."


class SmallChat(Model):
    """Serves one run. `cells` are those that the question names."""

    def __init__(
        self, model: Model, question: str, cells: Sequence[Cell], variables: Mapping[str, Any]
    ) -> None:
        self._model, self.name, self.destination = model, model.name, model.destination
        frames = {} if cells else frames_in(variables, set(re.findall(r"\w+", question.lower())))
        code = [fenced(cell["source"], "python") for cell in cells]
        parts = [schema(frames, question), *code, without_cell_names(question)]
        self._question = "\n\n".join(filter(None, parts))

    def reply(self, request: Request) -> Replying:
        messages = [said("system", _SYSTEM), said("user", self._question)]
        options = {"temperature": 0, "max_tokens": MAX_REPLY_TOKENS}
        reply = yield from self._model.reply(Request(messages, options=options))
        return replace(reply, cut_off=False)  # Asked again, it would stop at the same word.


def without_cell_names(request: str) -> str:
    return re.sub(r"@cell:[\w-]+", "this code", request)
