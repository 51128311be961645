"""The kernel's end of a run that was started through the server's API.

The server sends the prompt over the control channel, has `work` called, and fetches the events
over the control channel too. So none can be dropped, no page hears them, and a notebook's own
metadata can't pose as such a run.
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

from ..agent.questions import Answer
from ..errors import AgentError
from ..secrets import MASK, remembered
from .internals import Json, Shell

MAX_BATCH = 1000


class ApiRun:
    """The control thread calls the methods that take a request; each returns the reply."""

    def __init__(self, request: Json) -> None:
        self.prompt: str = request["prompt"]
        self.flags: Json = request["flags"]
        self.data: list[str] = request["data"]
        self.is_stopped = self.has_ended = False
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

    def settle(self, question: str, answer: Answer | None) -> bool:
        with self._lock:
            _, future = self.questions.get(question, (None, None))
            if future is None or future.done():
                return False
            future.set_result(answer)
            return True

    def fetch(self, request: Json) -> Json:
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
        return {"taken": self.settle(request["question"], answer)}


#: The run that the main thread is working on.
active: ApiRun | None = None
# The server opens a kernel's runs one after another.
_opened: dict[str, ApiRun] = {}


def prepare() -> None:
    """Load the magics, and listen to the server."""
    shell: Shell = get_ipython()
    shell.extension_manager.load_extension("jupyter_agent")
    channel = _magics()._channel
    if not channel.is_open:
        raise AgentError("This kernel's control channel is out of reach.")
    channel.services["run_open"] = _open
    for method in (ApiRun.fetch, ApiRun.stop, ApiRun.steer, ApiRun.answer):
        channel.services[f"run_{method.__name__}"] = partial(_serve, method)


def work(run_id: str) -> None:
    global active
    run = _opened.get(run_id)
    if run is None or run.is_stopped:
        return
    active = run
    try:
        flags = [*run.flags.items(), *(("data", os.path.relpath(path)) for path in run.data)]
        words = (_word(name, value) for name, value in flags if value is not False)
        _magics()._conversation.ask(" ".join(words), run.prompt)
    except AgentError as error:
        run.end({"type": "error", "message": str(error)})
    except (Exception, KeyboardInterrupt) as error:
        run.end({"type": "error", "message": f"The run broke off ({error!r}). Ask again."})
    finally:
        active = None


def _word(name: str, value: object) -> str:
    flag = f"--{name.replace('_', '-')}"
    return flag if value is True else f"{flag}={shlex.quote(str(value))}"


def _open(request: Json) -> Json:
    _opened.clear()
    _opened[request["run"]] = ApiRun(request)
    return {}


def _serve(method: Callable[[ApiRun, Json], Json], request: Json) -> Json:
    return method(_opened[request["run"]], request)


def _magics() -> Any:
    shell: Shell = get_ipython()
    return shell.magics_manager.registry["AgentMagics"]


def _plain(value: object) -> object:
    try:
        return json_default(value)
    except TypeError:
        return repr(value)
