"""The kernel's end of the connection to our extension and to the headless runner.

Edits go out on iopub, numbered and in batches. The server may drop some, and a page may be
reloading, so they are kept until a page has them all, and are sent again on request. Requests
come in on the control channel, because that is the one that a busy kernel still reads.
"""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from ...agent.cell_edits import append_outputs
from ...analyst.kernel import internals
from ...analyst.kernel.internals import Json, Shell
from ...base.waiting import result_of
from ...notebook.protocol import CONTROL_NAME, HOST_KEY, IOPUB_TYPE

if TYPE_CHECKING:
    from ...agent.cell_edits import Edit

# After this silence, another page takes over the writing of a shared document.
LEASE_SECONDS = 4


class EditLog:
    """The edits of one prompt or command, and the state of its view."""

    def __init__(self, send: Callable[[Json], None], notebook: str) -> None:
        self.id = uuid.uuid4().hex
        self.html = ""
        self.status: Json | None = None
        self.question: Json | None = None
        self.on_stop: Callable[[], None] = lambda: None
        #: Returns whether the run accepted the remark.
        self.on_steer: Callable[[str], bool] = lambda text: False
        self.delivered = False
        #: For the front end to apply, should the kernel die before it has closed this log.
        self.if_kernel_dies: list[Edit] = []
        self._send = send
        self._notebook = notebook
        self._edits: list[Edit | Json] = []
        self._writer = ""
        self._claimed_at = time.monotonic()
        self._sent = 0
        self._closed = False
        self._lock = threading.RLock()

    def add(self, edit: "Edit") -> None:
        with self._lock:
            last: Any = self._edits[-1] if len(self._edits) > self._sent else {}
            if not (edit["op"] == "outputs" == last.get("op") and edit["id"] == last["id"]):
                self._edits.append(edit)
            elif edit["replace"]:
                # An animation would otherwise send frames that nobody gets to see.
                self._edits[-1] = edit
            else:
                # A page lays a cell's output out again for each piece that it is given.
                append_outputs(last["outputs"], edit["outputs"])

    def add_text(self, kind: str, text: str) -> None:
        """A piece of the model's reply, for the panel."""
        with self._lock:
            last: Any = self._edits[-1] if len(self._edits) > self._sent else {}
            if last.get("op") == "text" and last["kind"] == kind:
                last["text"] += text
            else:
                self._edits.append({"op": "text", "kind": kind, "text": text})

    def claim(self, page: str, *, asked: bool) -> Json:
        """Whether `page` may write the edits. The page that `asked` for the run comes first."""
        now = time.monotonic()
        is_free = (asked and not self._writer) or now - self._claimed_at > LEASE_SECONDS
        if page == self._writer or (is_free and not self.delivered):
            self._writer, self._claimed_at = page, now
        return {"yours": page == self._writer, "pending": not self.delivered}

    def flush(self, *, even_if_empty: bool = False) -> None:
        with self._lock:
            if even_if_empty or self._sent < len(self._edits):
                self._send(self.since(self._sent))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.on_stop, self.on_steer = lambda: None, lambda text: False
            self.flush(even_if_empty=True)

    def is_waiting_for(self, notebook: str) -> bool:
        return self._notebook == notebook and self._closed and not self.delivered

    def since(self, first: int) -> Json:
        with self._lock:
            self._sent = len(self._edits)
            return {
                "kind": "edits",
                "log": self.id,
                "notebook": self._notebook,
                "first": first,
                "edits": self._edits[first:],
                "closed": self._closed,
                "if_kernel_dies": self.if_kernel_dies,
                "html": self.html,
                "status": self.status,
                "question": self.question,
            }


class Channel:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._logs: dict[str, EditLog] = {}
        self._questions: dict[str, Future[Any]] = {}
        self._state: Json = {}
        self._has_page = False
        #: Further requests that the kernel answers, by action. They run on the control thread.
        self.services: dict[str, Callable[[Json], Json]] = {}
        self.is_open = internals.has_kernel(shell) and internals.serve_control(
            shell, CONTROL_NAME, self._answer
        )
        if self.is_open:
            internals.on_new_connection(shell, self.announce)

    def sender(self) -> Callable[[Json], None]:
        """Sends on behalf of the current request, from any thread."""
        request = internals.current_request(self._shell)
        return lambda content: internals.publish(self._shell, IOPUB_TYPE, content, request)

    def open_log(self, notebook: str) -> EditLog:
        log = EditLog(self.sender(), notebook)
        # A delivered log lives until now, in case a second tab is behind.
        self._logs = {key: old for key, old in self._logs.items() if not old.delivered}
        self._logs[log.id] = log
        return log

    def set_state(self, state: Json) -> None:
        """What every page on this kernel should know, now and whenever one connects."""
        self._state = state
        # Other clients, such as nbconvert, would log a message that they don't know as an error.
        host = (internals.current_request(self._shell).get("metadata") or {}).get(HOST_KEY) or {}
        self._has_page |= host.get("name") in ("extension", "button")
        if self.is_open and self._has_page:
            self.sender()({"kind": "state", **state})

    def withdraw(self, question: str) -> None:
        self._answer({"action": "answer", "question": question, "value": None})

    def ask(self, send: Callable[[str], None], timeout: float, question: str = "") -> Any:
        """`send` gets the question's id. Returns the answer, or None without one."""
        question = question or uuid.uuid4().hex
        self._questions[question] = future = Future[Any]()
        try:
            send(question)
            return result_of(future, timeout)
        except TimeoutError:
            return None
        finally:
            del self._questions[question]

    def announce(self) -> None:
        """A run may have ended while no page was open."""
        self.set_state(self._state)
        for log in list(self._logs.values()):
            if not log.delivered:
                log.flush(even_if_empty=True)

    def _answer(self, request: Json) -> Json:
        action, log = request.get("action"), self._logs.get(request.get("log", ""))
        if action == "answer":
            future = self._questions.get(request["question"])
            if future and not future.done():
                future.set_result(request["value"])
        elif log and action == "replay":
            return log.since(request["first"])
        elif log and action == "stop":
            log.on_stop()
        elif log and action == "steer":
            return {"taken": log.on_steer(request["text"])}
        elif log and action == "claim":
            return log.claim(request["page"], asked=request["asked"])
        elif action == "undelivered":  # `jupyter agent mcp` writes these where no page does.
            logs = [one for one in self._logs.values() if one.is_waiting_for(request["notebook"])]
            return {"logs": [one.since(0) for one in logs]}
        elif action in self.services:
            return self.services[action](request)
        elif log and action == "delivered":
            log.delivered = True
        return {}
