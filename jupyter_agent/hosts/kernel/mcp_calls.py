"""The kernel's end of `jupyter agent mcp`. A call is a short run, so the kernel is free in between.

The request and its result pass as those of the server's API do: see `api_runs.py`.
"""

import threading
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
from ...base.metadata import Cell, own_marker
from ...base.secrets import Masker
from ...base.settings import Settings
from ...models.outside.images import encoded
from ...safety.privacy.screen import INSTRUCTIONS
from . import api_runs
from .conversation import Conversation
from .live_outline import LiveOutline
from .mcp_run import REQUEST, ClientAgent
from .mcp_settings import ClientSettings
from .origin import Origin
from .prompt_run import PromptRun, RunRequest
from .replacing import Layout, code_in
from .resume import names_made_in
from .undoing import undo_last_run
from .writers import CellWriter

# Each client that has ever called would otherwise be remembered for as long as the kernel lives.
MAX_CLIENTS = 4
#: A server that has fetched nothing for so long was killed.
SILENT_SECONDS = 10


class Clients:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.settings = ClientSettings(conversation)
        self._agents: dict[str, ClientAgent] = {}

    def agent(self, client_id: str) -> ClientAgent:
        agent = self._agents.pop(client_id, None) or ClientAgent(self.conversation.agent)
        self._agents = dict([*self._agents.items(), (client_id, agent)][-MAX_CLIENTS:])
        return agent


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
        settings = self._clients.settings.for_call(self._cells, self._request["privacy"])
        result: Sequence[Message] = ()
        with self._running_code():
            if "edits" in self._request:  # Of a step that ran in the server's own kernel.
                self._conversation.edit(self._origin, self._request["edits"])
            elif "skipped" in self._request:
                self._catch_up(settings)
            elif self._request["name"] == "undo":
                self._undo()
            else:
                result = self._call_tool(settings)
        mask = Masker.of(self._conversation.executor.bindings(), [settings.api_key])
        notes = outgoing(self._notes, settings.privacy, mask)
        return {
            "text": "\n\n".join(filter(None, (message.text for message in [*result, *notes]))),
            "failed": any(message.failed for message in result),
            "images": [encoded(image) for message in result for image in message.images],
            "has_page": self._origin.host == "extension",
            "privacy": settings.privacy,
        }

    def _find_notebook(self) -> tuple[Origin, list[Cell]]:
        request, conversation = self._request, self._conversation
        no_prompt: Cell = {"id": "", "cell_type": "code", "source": "", "metadata": {}}
        no_prompt["execution_count"] = None
        details = {"notebook": request["notebook"], "cells": request["cells"], "is_for_any": True}
        origin = Origin("extension", no_prompt, False, details, get_ipython())
        cells = conversation.read_cells(origin) if request["has_page"] else None
        if cells is None:
            origin = replace(origin, host="mcp")
            cells = conversation.read_cells(origin) or []
        while cells and not cells[-1]["source"].strip():  # The steps go above these.
            cells.pop()
        return origin, cells

    @property
    def _respondent(self) -> Respondent | None:
        def respond(question: QuestionAsked) -> Answer | None:
            self._run.expect_answer(question)
            self._run.send(to_json(question) or {})
            return self._run.wait_for_answer(question)

        return respond if self._request["can_ask"] else None

    def _catch_up(self, settings: Settings) -> None:
        """Run the cells that this kernel has not, as Run All would. One that fails is unchanged."""
        conversation, origin = self._conversation, self._origin
        ran = {code.strip() for code in conversation.executor.inputs()}
        cells = [
            cell
            for cell in code_in(self._cells)
            if cell["id"] not in self._request["skipped"] and cell["source"].strip() not in ran
        ]
        if not cells:
            return
        log, layout = conversation.channel.open_log(origin.notebook), Layout(self._cells, [], [])
        writer = CellWriter(log, origin.cell, self._cells, layout, conversation.on_removed)
        replayer = conversation.replayer(settings, self._interrupts, writer.handle)
        replayer.dialogue.respondent = self._respondent
        try:
            replayer.run(cells)
        except AgentError as error:
            safe = "The kernel is new, and not all of the notebook's cells could be run in it."
            self._notes.append(Message("user", f"{safe} {error}", safe=safe))
        finally:
            log.close()

    def _call_tool(self, settings: Settings) -> Sequence[Message]:
        agent, request, outline = self._agent, self._request, LiveOutline(self._cells)
        agent.expect(request["client"], request["name"], request["arguments"], self._cells)
        agent.workspace.names_before_restart = names_made_in([*filter(own_marker, self._cells)])
        knows_schema = any(message.privacy == "schema" for message in agent.memory.messages)
        if settings.privacy == "schema" and not knows_schema:
            self._notes.append(Message("user", INSTRUCTIONS, safe=INSTRUCTIONS))
        options = RunOptions(
            settings=settings,
            respondent=self._respondent,
            notebook=self._conversation.notebook_context(self._origin, outline, ()),
        )
        asked = RunRequest(REQUEST, options, self._origin, self._cells, outline=outline)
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

    def _undo(self) -> None:
        runs = self._conversation.past.runs
        if runs and runs[-1].id not in self._agent.runs:
            raise AgentError("The last run in this kernel isn't yours. Only the user can undo it.")
        first, *details = undo_last_run(self._conversation, self._origin)
        self._notes.append(Message("user", "\n".join([first, *details]), safe=first))

    @contextmanager
    def _running_code(self) -> Iterator[None]:
        ended = threading.Event()
        threading.Thread(target=self._stop_if_abandoned, args=(ended,), daemon=True).start()
        self._conversation.is_serving_client = True
        try:
            with self._interrupts.listening(), self._clients.settings.watching():
                yield
        finally:
            self._conversation.is_serving_client = False
            ended.set()

    def _stop_if_abandoned(self, ended: threading.Event) -> None:
        """It counts its own waits, as code that holds the interpreter keeps fetches out too."""
        fetches, silent = self._run.fetches, 0
        while not ended.wait(1):
            silent = silent + 1 if self._run.fetches == fetches else 0
            fetches = self._run.fetches
            if silent == SILENT_SECONDS:
                self._interrupts.stop()
