"""A kernel that knows nothing of the agent, in a sandbox.

It is driven by polling on the caller's thread. So it works inside another kernel or a server's
worker, questions are asked on that thread, and an interrupt there ends it.
"""

import ast
import inspect
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty
from typing import Any

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import KernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionComplete
from nbformat.v4 import new_code_cell, new_notebook

from ...agent.effects import Effect
from ...base.errors import AgentError
from ...base.metadata import Output
from ...notebook.sockets import prefer_unix_sockets

#: On Windows, making a link needs a privilege.
USE_LINKS = sys.platform != "win32"

_SANDBOX = "_verifying_sandbox"
_PACKAGE = "_verifying_package"
_INSIDE = f"__import__('importlib').import_module('{_PACKAGE}.features.export.inside')"
_START_SECONDS = 120
_POLL_SECONDS = 0.02
_PROGRESS_SECONDS = 10
_END_OF_INPUT = "\x04"


class KernelDiedError(Exception):
    pass


@dataclass
class Rerun:
    """What one cell did."""

    #: A later cell may still update these.
    outputs: list[Output] = field(default_factory=list)
    #: Absolute paths.
    read: list[str] = field(default_factory=list)
    #: An effect that the cell was not allowed to have.
    refused: Effect | None = None


class FreshKernel:
    def __init__(self, manager: KernelManager, client: Any, scratch: Path) -> None:
        self._manager, self._client, self._scratch = manager, client, scratch
        self._question_prefix = uuid.uuid4().hex
        # Only turns messages into outputs: it handles updated displays and Output widgets.
        self._reader = NotebookClient(new_notebook(), record_timing=False)
        self._reader.reset_execution_trackers()
        self._reader.kc = client
        #: The top-level modules that have been imported.
        self.loaded: set[str] = set()

    @property
    def mirror(self) -> str:
        """The prefix of each absolute path that the kernel sees."""
        return str(self._scratch / "root")

    def enter_sandbox(self, folder: Path) -> None:
        place = self._scratch / "code"
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(__file__).with_name("sandbox"), place / _SANDBOX, ignore=ignored)
        path = "__import__('sys').path"
        self._evaluate(
            f"[{path}.append({str(place)!r}), __import__({_SANDBOX!r}), {path}.pop()][0]"
        )
        values = f"{str(self._scratch)!r}, {str(folder.resolve())!r}, {self._question_prefix!r}"
        self._call(f"start(get_ipython(), {values}, {USE_LINKS})")
        self._call(f"load_package({_PACKAGE!r}, {str(Path(__file__).parents[2])!r})")
        self.ask("start")

    def ask(self, function: str, *arguments: object) -> Any:
        """Calls a function of `inside.py`. None if that fails, as it may in another environment."""
        with suppress(AgentError):
            return self._evaluate(f"{_INSIDE}.{function}(*{arguments!r})")
        return None

    def as_script(self, code: str, path: str) -> str:
        """The cell that runs this part of a script."""
        return f"{_INSIDE}.run_part_of_script({code!r}, {path!r})"

    def run(
        self,
        source: str,
        approved: list[str],
        allow: Callable[[Effect], bool],
        still_running: Callable[[float], None],
    ) -> Rerun:
        """`approved` has the kinds of effect that need no more asking."""
        self._call(f"begin_cell({approved!r})")
        cell = new_code_cell(source)
        cells = self._reader.nb.cells
        cells.append(cell)
        self._reader.clear_before_next_output = False
        request = self._client.execute(source, allow_stdin=True, stop_on_error=False)
        for message in self._messages("iopub", request, still_running, allow):
            try:
                self._reader.process_message(message, cell, len(cells) - 1)
            except CellExecutionComplete:
                break
        report = self._call("cell_report()")
        self.loaded = set(report["loaded"])
        refused = Effect(**json.loads(report["refused"])) if report["refused"] else None
        return Rerun(cell.outputs, report["read"], refused)

    def versions(self, modules: list[str]) -> dict[str, Any]:
        found: dict[str, Any] = self._call(f"versions({modules!r})")
        return found

    def _call(self, call: str) -> Any:
        return self._evaluate(f"__import__({_SANDBOX!r}).{call}")

    def _evaluate(self, expression: str) -> Any:
        as_json = f"__import__('json').dumps({expression})"
        request = self._client.execute("", silent=True, user_expressions={"value": as_json})
        reply = next(self._messages("shell", request))["content"]
        result = reply.get("user_expressions", {}).get("value", reply)
        if result["status"] != "ok" or "data" not in result:
            raise AgentError(
                f"The fresh kernel can't be kept from your files ({result.get('ename')}: "
                f"{result.get('evalue')}). Verifying needs an IPython kernel on this machine."
            )
        return json.loads(ast.literal_eval(result["data"]["text/plain"]))

    def _messages(
        self,
        channel: str,
        request: str,
        still_running: Callable[[float], None] = lambda seconds: None,
        allow: Callable[[Effect], bool] = lambda effect: False,
    ) -> Iterator[dict[str, Any]]:
        """During a long wait, empty requests are sent after this one, for two reasons.

        Some releases of ipykernel 7 may overlook a request until the next one arrives. And iopub
        drops messages in a burst, so the end of a later request may be the only sign of this one's.
        """
        began = reported_at = time.monotonic()
        later: set[str] = set()
        while True:
            try:
                message = self._receive(channel, _POLL_SECONDS)
            except Empty:
                if not self._manager.is_alive():
                    raise KernelDiedError from None
            else:
                parent = message["parent_header"].get("msg_id")
                if parent == request:
                    yield message
                elif parent in later and message["content"].get("execution_state") == "idle":
                    return
            self._answer_input(allow)  # Even if a thread of the cell never stops printing.
            if time.monotonic() - reported_at > _PROGRESS_SECONDS:
                reported_at = time.monotonic()
                still_running(reported_at - began)
                later.add(self._client.execute("", silent=True))

    def _receive(self, channel: str, timeout: float) -> Any:
        """From the channel itself if possible, as the client may read on another thread."""
        read = getattr(self._client, f"{channel}_channel").get_msg
        if inspect.iscoroutinefunction(read):  # Before jupyter-client 8.
            read = getattr(self._client, f"get_{channel}_msg")
        return read(timeout=timeout)

    def _answer_input(self, allow: Callable[[Effect], bool]) -> None:
        with suppress(Empty):
            prompt = self._receive("stdin", 0)["content"]["prompt"]
            _, is_ours, effect = prompt.partition(self._question_prefix)
            if is_ours:
                self._client.input("yes" if allow(Effect(**json.loads(effect))) else "no")
            else:
                self._client.input(_END_OF_INPUT)


def is_installed(kernel_name: str) -> bool:
    return kernel_name.lower() in KernelSpecManager().find_kernel_specs()


@contextmanager
def fresh_kernel(kernel_name: str, folder: Path) -> Iterator[FreshKernel]:
    """Without a name, the kernel is this Python's."""
    with ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory(prefix="verify-", ignore_cleanup_errors=True)
        scratch = Path(stack.enter_context(temporary)).resolve()
        manager = KernelManager(
            kernel_name=kernel_name or NATIVE_KERNEL_NAME,
            connection_file=str(scratch / "kernel.json"),
        )
        if not kernel_name:
            manager.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
        prefer_unix_sockets(manager, scratch)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("JUPYTER_AGENT_")}
        # The user's IPython profile might load the extension, or make variables.
        for name in ("IPYTHONDIR", "TMPDIR"):
            environment[name] = str(scratch / name.lower())
            os.mkdir(environment[name])
        environment["TEMP"] = environment["TMP"] = environment["TMPDIR"]  # Windows reads these.
        stack.callback(lambda: manager.has_kernel and manager.shutdown_kernel(now=True))
        try:
            manager.start_kernel(
                cwd=str(scratch),
                env=environment,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            client = manager.client()
            stack.callback(client.stop_channels)
            client.start_channels(hb=False)
            client.wait_for_ready(timeout=_START_SECONDS)
            kernel = FreshKernel(manager, client, scratch)
            kernel.enter_sandbox(folder)
        except (OSError, RuntimeError, KernelDiedError) as error:
            raise AgentError(f"The kernel {manager.kernel_name!r} didn't start: {error}") from None
        yield kernel
