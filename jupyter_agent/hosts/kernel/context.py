"""`%agent context`: a preview of the next run, up to its first request."""

import copy
import json
import re
from collections.abc import Generator, Iterator
from typing import Any, NoReturn

from ...agent.base import result_of
from ...agent.events import Event
from ...agent.gate import what_leaves
from ...agent.interrupts import Interrupts
from ...agent.messages import ToolCall
from ...agent.model import Model, Replying, Request
from ...agent.options import MODES, Flags, NotebookContext, RunOptions
from ...agent.tool_loop import PlainProfile
from ...analyst.run import AnalystRun
from ...analyst.tools.cells import mentioned_in
from ...base.errors import AgentError, UsageError
from ...base.metadata import Cell
from ...base.settings import Settings
from ...base.text import counted
from ...notebook.protocol import runner_flags
from .conversation import Conversation
from .prompt_run import around
from .resume import has_saved_results, names_made_in

USAGE = "%agent context [--privacy LEVEL] [--model M] [--mode MODE] [REQUEST]"
PLACEHOLDER = "(your request)"

_HINT = "What a request names is described first. To see that, add the request to this line."
_FLAG = re.compile(r"--(privacy|model|mode)[= ]\s*(\S+)\s*")
_PICTURE = re.compile(r"data:image/[\w.+-]+;base64,[A-Za-z0-9+/=]+")


def parse_context(line: str) -> tuple[dict[str, str], str]:
    """The flags and the request."""
    flags = {}
    line = line.strip()
    while found := _FLAG.match(line):
        flags[found[1]] = found[2]
        line = line[found.end() :]
    if line.startswith("-"):
        raise UsageError(f"{line.split()[0]} is unknown, or lacks its value. Usage: {USAGE}")
    return flags, line or PLACEHOLDER


class _PreviewModel(Model):
    """Keeps the request that the model would have been sent, and ends the run there."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.sent_body: dict[str, Any] | None = None

    def prepare(self) -> Generator[Event, None, None]:
        yield from self.model.prepare_offline()
        self.stand_for(self.model)

    def reply(self, request: Request) -> Replying:
        yield from ()
        self.sent_body = self.model.body(request)
        raise AgentError("Only a preview.")


class _PreviewRun(AnalystRun):
    """Sends no request and calls no tool."""

    model: _PreviewModel | None = None

    def _choose_model(self) -> Model:
        self.model = _PreviewModel(super()._choose_model())
        return self.model

    def _call(self, call: ToolCall, index: int) -> NoReturn:
        raise AgentError(f"This request would go to {call.name} first, which can't be rehearsed.")


def next_settings(conversation: Conversation, cells: list[Cell], flags: dict[str, str]) -> Settings:
    """The settings that a prompt with these flags would get here. Changes no privacy level."""
    level = copy.deepcopy(conversation.privacy)
    level.hear_notebook(cells, conversation.origin().cell["id"])
    return level.settings(runner_flags() | flags | {"model": None})[0]


def show_context(conversation: Conversation, line: str) -> None:
    flags, request = parse_context(line)
    if (mode := flags.pop("mode", MODES[0])) not in MODES:
        raise UsageError(f"--mode can't be {mode!r}. It must be one of {', '.join(MODES)}.")
    agent = conversation.agent
    origin = conversation.origin()
    conversation.refuse_if_running()
    cells = conversation.read_cells(origin, settings=True)
    above = around(origin.cell["id"], cells or [])[0]
    resumed = conversation.earlier_turns(above)
    settings = next_settings(conversation, cells or [], flags)
    news = conversation.news(None if cells is None else above, {m.run for m in resumed})
    options = RunOptions(
        settings=settings,
        flags=Flags(mode),
        model=(runner_flags() | flags).get("model"),
        tool_choice="none" if mode == "chat" else "auto",
        notebook=NotebookContext(news=news, named=mentioned_in(request, cells or ())),
    )
    session = agent.session.for_preview(resumed)
    workspace = agent.workspace.for_preview()
    if resumed:
        workspace.names_before_restart = names_made_in(above)
        workspace.briefer.has_saved_results |= has_saved_results(above, {m.run for m in resumed})
    profile = PlainProfile(agent.system_prompt, workspace.tools)
    run = _PreviewRun(request, options, session, Interrupts(), profile, workspace)
    result = result_of(list(run.stream(run.step)))
    if run.model is None or run.model.sent_body is None:
        raise AgentError(result.error)
    print(_report(run.model, run.model.sent_body, settings, request))


def _report(preview: _PreviewModel, body: dict[str, Any], settings: Settings, request: str) -> str:
    size = len(_json(body))
    text, pictures = _PICTURE.subn("(a picture)", "\n".join(_lines(body)))
    heading = [
        f"Model: {preview.name}. {what_leaves(preview, settings.privacy)}",
        f"The next request has {size:,} characters and {counted(pictures, 'picture')}."
        " Nothing was sent.",
    ]
    if preview.model.caveat:
        heading.append(preview.model.caveat)
    if request == PLACEHOLDER:
        heading.append(_HINT)
    return "\n".join([*heading, text])


def _lines(body: dict[str, Any]) -> Iterator[str]:
    """All of the body, with its texts as text."""
    rest = dict(body)
    for entry in rest.pop("messages", None) or rest.pop("input"):
        entry = dict(entry)
        yield f"\n── {entry.pop('role', None) or entry.pop('type')} ──"
        for key in ("content", "output"):
            content = entry.pop(key, None) or ()
            for part in [content] if isinstance(content, str) else content:
                yield part if isinstance(part, str) else part.get("text") or _json(part)
        yield from (f"{key}: {_json(value)}" for key, value in entry.items())
    if tools := rest.pop("tools", ()):
        yield "\n── tools ──"
        yield from map(_json, tools)
    yield f"\n── options ──\n{_json(rest)}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
