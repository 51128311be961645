"""The kernel's end of a run that was started through the server's API.

The server sends the prompt over the control channel, has `work` called, and fetches the events
over the control channel too. So no event is dropped, no page receives them, and a notebook's
own metadata can't pose as such a run.
"""

import json
import os
import shlex
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from IPython.core.getipython import get_ipython
from jupyter_client.jsonutil import json_default

from ...agent import events, questions
from ...agent.cells import cells_of
from ...agent.questions import CHOICES, Answer
from ...agent.serialize import to_json
from ...analyst.kernel.internals import Json, Shell
from ...base.errors import AgentError
from ...base.secrets import MASK, remembered
from ...base.waiting import result_of
from ..widgets.report import RunReport
from .views import View

MAX_BATCH = 1000
MAX_OPENED = 8


class ApiRun:
    """The control thread calls the methods that take a request; each returns the reply."""

    def __init__(self, request: Json) -> None:
        self.request = request
        self.is_stopped = self.has_ended = False
        self.fetches = 0
        self.on_stop: Callable[[], None] = lambda: None
        self.on_steer: Callable[[str], bool] = lambda text: False
        #: The choices of each open question, and where its answer goes.
        self.questions: dict[str, tuple[tuple[str, ...], Future[Answer | None]]] = {}
        self._unsent: deque[str] = deque()
        self._lock = threading.Lock()

    def send(self, event: Json) -> None:
        # As ASCII text, because an output that the session can't pack would leave no reply.
        text = json.dumps(event, default=_plain, skipkeys=True)
        for key in tuple(remembered):
            text = text.replace(json.dumps(key)[1:-1], MASK)
        self._unsent.append(text)

    def end(self, event: Json) -> None:
        if not self.has_ended:
            self.on_stop, self.on_steer = lambda: None, lambda text: False
            self.send(event)
            self.has_ended = True

    def stop_by(self, stop: Callable[[], None]) -> None:
        self.on_stop = stop
        if self.is_stopped:  # Stop came before there was anything to stop.
            stop()

    def expect_answer(self, question: events.QuestionAsked) -> None:
        """Before the question is sent, or a quick answer would find none."""
        self.questions[question.id] = CHOICES[question.kind], Future()

    def wait_for_answer(self, question: events.QuestionAsked) -> Answer | None:
        try:
            return result_of(self.questions[question.id][1], questions.PATIENCE_SECONDS)
        except TimeoutError:
            return None

    def resolve(self, question: str, answer: Answer | None) -> bool:
        with self._lock:
            _, future = self.questions.get(question, (None, None))
            if future is None or future.done():
                return False
            future.set_result(answer)
            return True

    def fetch(self, request: Json) -> Json:
        self.fetches += 1
        count = min(len(self._unsent), MAX_BATCH)
        return {"events": [self._unsent.popleft() for _ in range(count)]}

    def stop(self, request: Json) -> Json:
        self.is_stopped = True
        self.on_stop()
        return {}

    def steer(self, request: Json) -> Json:
        return {"taken": self.on_steer(request["text"])}

    def answer(self, request: Json) -> Json:
        choices, _ = self.questions.get(request["question"], ((), None))
        if choices and request["choice"] not in choices:
            return {"choices": choices}
        answer = Answer(request["choice"], request["text"])
        return {"taken": self.resolve(request["question"], answer)}


#: The run that the main thread is working on.
active: ApiRun | None = None
# The server and each MCP client open their runs one after another, so the last few are enough.
_opened: dict[str, ApiRun] = {}


def prepare() -> None:
    """Load the magics, and listen to the server."""
    shell: Shell = get_ipython()
    shell.extension_manager.load_extension("jupyter_agent")
    channel = magics().channel
    if not channel.is_open:
        raise AgentError("This kernel's control channel is out of reach.")
    channel.services["run_open"] = _open
    for method in (ApiRun.fetch, ApiRun.stop, ApiRun.steer, ApiRun.answer):
        channel.services[f"run_{method.__name__}"] = partial(_serve, method)


def opened(run_id: str) -> ApiRun | None:
    run = _opened.get(run_id)
    return None if run is None or run.is_stopped else run


def work(run_id: str) -> None:
    global active
    if not (run := opened(run_id)):
        return
    active, request = run, run.request
    try:
        paths = (("data", os.path.relpath(path)) for path in request["data"])
        flags = [*request["flags"].items(), *paths]
        line = (_flag(name, value) for name, value in flags if value is not False)
        magics().ask(" ".join(line), request["prompt"])
    except AgentError as error:
        run.end({"type": "error", "message": str(error)})
    except (Exception, KeyboardInterrupt) as error:
        run.end({"type": "error", "message": f"The run broke off ({error!r}). Ask again."})
    finally:
        active = None


def _flag(name: str, value: object) -> str:
    flag = f"--{name.replace('_', '-')}"
    return flag if value is True else f"{flag}={shlex.quote(str(value))}"


def _open(request: Json) -> Json:
    for old in [*_opened][:-MAX_OPENED]:
        del _opened[old]
    _opened[request["run"]] = ApiRun(request)
    return {}


def _serve(method: Callable[[ApiRun, Json], Json], request: Json) -> Json:
    return method(_opened[request["run"]], request)


def magics() -> Any:
    shell: Shell = get_ipython()
    return shell.magics_manager.registry["AgentMagics"]


def _plain(value: object) -> object:
    try:
        return json_default(value)
    except TypeError:
        return repr(value)


class ApiView(View):
    def __init__(
        self, report: RunReport, stop: Callable[[], None], steer: Callable[[str], bool]
    ) -> None:
        super().__init__(report)
        assert active
        self._run = active
        self._run.on_steer = steer
        self._run.stop_by(stop)
        self._events: list[events.Event] = []
        self._first_notices = list(report.notices)

    def handle(self, event: events.Event) -> None:
        self._events.append(event)
        if isinstance(event, events.QuestionAsked):
            self._run.expect_answer(event)
        elif isinstance(event, events.QuestionAnswered):
            self._run.resolve(event.id, None)
        if not isinstance(event, events.RunFinished) and (sent := to_json(event)):
            self._run.send(sent)
        if isinstance(event, events.RunStarted):
            for text in self._first_notices:
                self.handle(events.Notice(text=text))

    def respond(self, question: events.QuestionAsked) -> Answer | None:
        return self._run.wait_for_answer(question)

    def close(self, ending: events.RunFinished) -> None:
        for question in list(self._run.questions):  # A step's own thread may still be waiting.
            self._run.resolve(question, None)
        result = {"cells": cells_of(self._events), "warnings": self._report.warnings}
        self._run.end((to_json(ending) or {}) | result)
