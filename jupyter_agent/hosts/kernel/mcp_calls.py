"""The kernel's end of `jupyter agent mcp`. A call is a short run, so the kernel is free in between.

The request and its result pass as those of the server's API do: see `api_runs.py`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from IPython.core.getipython import get_ipython

from ...agent.events import QuestionAsked
from ...agent.gate import outgoing
from ...agent.interrupts import Interrupts
from ...agent.messages import Message
from ...agent.options import RunOptions
from ...agent.questions import Answer, Respondent
from ...agent.serialize import to_json
from ...analyst.kernel.internals import Json
from ...base.errors import AgentError
from ...base.metadata import Cell
from ...base.secrets import Masker
from ...base.settings import Settings, load_settings
from ...models.outside.images import encoded
from ...safety.privacy.level import strictest
from ...safety.privacy.screen import INSTRUCTIONS
from . import api_runs
from .context import next_settings
from .conversation import Conversation
from .live_outline import LiveOutline
from .mcp_run import REQUEST, ClientAgent
from .origin import Origin
from .prompt_run import PromptRun, RunRequest
from .replacing import code_in
from .resume import names_made_in
from .undoing import undo_last_run

# Each client that has ever called would otherwise be remembered for as long as the kernel lives.
MAX_CLIENTS = 4
_GUARDED = ("approve", "rules", "privacy")
_LOCAL = (
    "Privacy is local, so nothing was run: we can't check where this client sends what it gets. "
    "Only the user can change that."
)


class Clients:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._agents: dict[str, ClientAgent] = {}
        #: For each setting that a call's own code has changed: its value before, and after.
        self._changed: dict[str, tuple[str, str]] = {}

    def agent(self, client_id: str) -> ClientAgent:
        agent = self._agents.pop(client_id, None) or ClientAgent(self.conversation.agent)
        self._agents = dict([*self._agents.items(), (client_id, agent)][-MAX_CLIENTS:])
        return agent

    def settings(self, cells: list[Cell], least_privacy: str) -> Settings:
        """A step that runs `%config JupyterAgent.approve = "none"` must not approve the next."""
        settings, now = next_settings(self.conversation, cells, {}), load_settings()
        self._changed = {k: v for k, v in self._changed.items() if getattr(now, k) == v[1]}
        levels = [settings.privacy, least_privacy]
        for name, (before, after) in self._changed.items():
            if name == "privacy":
                levels.append(before)
            elif after != "all":
                setattr(settings, name, before)
        settings.privacy = strictest(*levels)
        return settings

    def note_changes(self, before: Settings) -> None:
        now = load_settings()
        for name in (name for name in _GUARDED if getattr(now, name) != getattr(before, name)):
            first = self._changed.get(name, [getattr(before, name)])[0]
            self._changed[name] = first, getattr(now, name)


@cache
def _clients() -> Clients:
    return Clients(api_runs.magics()._conversation)


def work(run_id: str) -> None:
    if run := api_runs.opened(run_id):
        try:
            result = _Call(run, _clients()).serve()
        except AgentError as error:
            result = {"text": str(error), "failed": True}
        run.end({"type": "result", **result})


class _Call:
    def __init__(self, run: api_runs.ApiRun, clients: Clients) -> None:
        self._run, self._request, self._clients = run, run.request, clients
        self._conversation = clients.conversation
        self._agent = clients.agent(run.request["client_id"])
        self._interrupts = Interrupts()
        run.stop_by(self._interrupts.stop)
        self._origin, self._cells = self._find_notebook()
        #: What the client is told besides the tool's own result.
        self._notes: list[Message] = []

    def serve(self) -> Json:
        conversation, has_page = self._conversation, self._origin.host == "extension"
        earlier_log = conversation.channel.last_log
        self._catch_up()
        settings = self._settings()
        result = self._undo() if self._request["name"] == "undo" else self._call_tool(settings)
        mask = Masker.of(conversation.executor.bindings(), [settings.api_key])
        notes = outgoing(self._notes, settings.privacy, mask)
        log = conversation.channel.last_log
        edits = log.since(0)["edits"] if log and log is not earlier_log and not has_page else []
        return {
            "text": "\n\n".join(filter(None, (message.text for message in [*result, *notes]))),
            "failed": any(message.failed for message in result),
            "images": [encoded(image) for message in result for image in message.images],
            "has_page": has_page,
            "edits": [edit for edit in edits if edit.get("id") != ""],  # Those are for a prompt.
        }

    def _find_notebook(self) -> tuple[Origin, list[Cell]]:
        no_prompt: Cell = {"id": "", "cell_type": "code", "source": "", "metadata": {}}
        no_prompt["execution_count"] = None
        details = {"notebook": self._request["page"], "is_for_any": True}
        origin = Origin("extension", no_prompt, False, details, get_ipython())
        cells = self._conversation.read_cells(origin) if self._request["page"] else None
        if cells is None:
            origin = replace(origin, host="runner", details={"cells": self._request["cells"]})
            cells = self._conversation.read_cells(origin) or []
        while cells and not cells[-1]["source"].strip():  # The steps go above these.
            cells.pop()
        return origin, cells

    def _settings(self) -> Settings:
        settings = self._clients.settings(self._cells, self._request["privacy"])
        if settings.privacy == "local":
            raise AgentError(_LOCAL)
        return settings

    @property
    def _respondent(self) -> Respondent | None:
        def respond(question: QuestionAsked) -> Answer | None:
            self._run.expect_answer(question)
            self._run.send(to_json(question) or {})
            return self._run.wait_for_answer(question)

        return respond if self._request["can_ask"] else None

    def _catch_up(self) -> None:
        """In a new kernel, the notebook's cells run first. Their saved outputs stay as they are."""
        conversation, wanted = self._conversation, set(self._request["catch_up"])
        cells = code_in([cell for cell in self._cells if cell["id"] in wanted])
        if not cells or any(conversation.executor.inputs()):
            return
        replayer = conversation.replayer(self._settings(), self._interrupts, lambda event: None)
        replayer.dialogue.respondent = self._respondent
        try:
            with self._running_code():
                replayer.run(cells)
        except AgentError as error:
            safe = "The kernel is new, and not all of the notebook's cells could be run in it."
            self._notes.append(Message("user", f"{safe} {error}", safe=safe))

    def _call_tool(self, settings: Settings) -> Sequence[Message]:
        agent, request, outline = self._agent, self._request, LiveOutline(self._cells)
        agent.expect(request["client"], request["name"], request["arguments"], self._cells)
        agent.workspace.names_before_restart = names_made_in(code_in(self._cells))
        if settings.privacy == "schema" and all(
            m.privacy != "schema" for m in agent.memory.messages
        ):
            self._notes.append(Message("user", INSTRUCTIONS, safe=INSTRUCTIONS))
        options = RunOptions(
            settings=settings,
            respondent=self._respondent,
            notebook=self._conversation.notebook_context(self._origin, outline, ()),
        )
        asked = RunRequest(REQUEST, options, self._origin, self._cells, outline=outline)
        with self._running_code():
            prompt_run = PromptRun(self._conversation, agent, asked, self._interrupts)
            ending = prompt_run.run()
        run = agent.last_run
        result = run and run.result()
        if not (run and result):
            raise AgentError(ending.error)
        if ending.stop_reason == "stopped":
            agent.forget(run.id)  # The client may no longer be listening, so it is told again.
        elif ending.answered:
            agent.keep(run)
        warnings = [line for line in prompt_run.report.warnings if line not in result.text]
        if warnings:
            self._notes.append(Message("user", "\n".join(["Tell the user:", *warnings]), safe=""))
        return [result]

    def _undo(self) -> Sequence[Message]:
        runs = self._conversation.past.runs
        if runs and runs[-1].id not in self._agent.runs:
            raise AgentError("The last run in this kernel isn't yours. Only the user can undo it.")
        with self._running_code():
            first, *details = undo_last_run(self._conversation, self._origin)
        self._notes.append(Message("user", "\n".join([first, *details]), safe=first))
        return []

    @contextmanager
    def _running_code(self) -> Iterator[None]:
        before = load_settings()
        self._conversation.is_serving_client = True
        try:
            with self._interrupts.listening():
                yield
        finally:
            self._conversation.is_serving_client = False
            self._clients.note_changes(before)
