"""Every use of a private part of ipykernel or IPython.

Tested with ipykernel 6.17 and 7, and IPython 7.34 and 9. Where a release has moved something
that we can't do without, `_moved` says so; where we can, we go on without it.
"""

import asyncio
import os
import select
import sys
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from ...base.errors import AgentError

Json = dict[str, Any]
Shell = Any  # An InteractiveShell. Its type doesn't declare what we use here.
Divert = Callable[[str, Json], bool]

_ABSENT = object()


def _moved(what: str) -> AgentError:
    from importlib.metadata import version

    return AgentError(
        f"jupyter_agent needs {what}, which ipykernel {version('ipykernel')} with IPython "
        f"{version('ipython')} doesn't have. Upgrade jupyter-data-agent, or run "
        "pip install 'ipykernel<8' 'ipython<10'."
    )


@contextmanager
def patched(target: object, **values: object) -> Iterator[None]:
    """Set attributes for a while. Methods and class attributes show through again afterwards."""
    before = {name: getattr(target, name, _ABSENT) for name in values}
    own = set(vars(target))
    for name, value in values.items():
        setattr(target, name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            if name not in own and name in vars(target):
                delattr(target, name)
            else:
                setattr(target, name, value)


def has_kernel(shell: Shell) -> bool:
    return getattr(getattr(shell, "kernel", None), "session", None) is not None


def current_request(shell: Shell) -> Json:
    """The message that the kernel is working on, or {} outside a kernel."""
    if not has_kernel(shell):
        return {}
    if not hasattr(shell.kernel, "get_parent"):
        raise _moved("the current request")
    return shell.kernel.get_parent("shell") or {}


def cell_id(request: Json) -> str:
    """The id of the cell that a request runs, or "" where the front end doesn't say."""
    metadata = request.get("metadata") or {}
    colab = metadata.get("colab")
    in_colab = colab.get("cell_id") if isinstance(colab, dict) else ""
    return str(metadata.get("cellId") or in_colab or "")


def publish(shell: Shell, msg_type: str, content: Json, parent: Json) -> None:
    shell.kernel.session.send(shell.kernel.iopub_socket, msg_type, content, parent)


def serve_control(shell: Shell, name: str, answer: Callable[[Json], Json]) -> bool:
    """Answer `NAME_request` on the control channel, the only one that a busy kernel reads."""
    kernel = shell.kernel
    if not hasattr(kernel, "control_handlers"):
        return False

    async def handle(stream: object, ident: object, request: Json) -> None:
        try:
            content = {"status": "ok", **answer(request["content"])}
        except Exception as error:  # With no reply, the asker would wait for ever.
            content = {"status": "error", "ename": type(error).__name__, "evalue": str(error)}
        kernel.session.send(stream, f"{name}_reply", content, request, ident=ident)

    usual: Any = getattr(kernel, "_publish_status", None)

    def publish_status(status: str, channel: str, parent: Json | None = None) -> None:
        # The "idle" after each of these requests would show a busy kernel as idle.
        if (parent or kernel.get_parent(channel)).get("msg_type") != f"{name}_request":
            usual(status, channel, parent)

    kernel.control_handlers[f"{name}_request"] = handle
    if usual:
        kernel._publish_status = publish_status
    return True


def on_new_connection(shell: Shell, callback: Callable[[], None]) -> None:
    """Every page asks for the kernel's info when it connects."""
    handlers = getattr(shell.kernel, "shell_handlers", {})
    if original := handlers.get("kernel_info_request"):

        def handle(*arguments: object) -> object:
            callback()
            return original(*arguments)

        handlers["kernel_info_request"] = handle


@contextmanager
def diverted_messages(shell: Shell, divert: Divert) -> Iterator[None]:
    """Offer `divert` each message of the current request, and send those that it declines.

    It is called from the main thread, the I/O thread and any thread that displays something.
    """
    session, pid = shell.kernel.session, os.getpid()
    request_id = current_request(shell).get("header", {}).get("msg_id")
    original = session.send

    def send(
        stream: Any, message: Any, content: Any = None, parent: Any = None, *a: Any, **k: Any
    ) -> Any:
        if isinstance(message, str):
            kind, body, header = message, content, (parent or {}).get("header", parent or {})
        else:
            kind, body = message["header"]["msg_type"], message["content"]
            header = message["parent_header"]
        # A forked child has only a copy of `divert`, so what it took would vanish.
        ours = os.getpid() == pid and header.get("msg_id") == request_id
        if ours and isinstance(body, dict) and divert(kind, body):
            return None
        return original(stream, message, content, parent, *a, **k)

    _flush_streams()
    with patched(session, send=send):
        try:
            yield
        finally:
            _drain_c_output()
            _flush_streams()


@contextmanager
def diverted_displays(shell: Shell, divert: Divert) -> Iterator[None]:
    """The same messages from a shell that has no kernel, and would print them."""

    def display(data: Json, metadata: Json | None = None, *_: Any, **options: Any) -> None:
        kind = "update_display_data" if options.get("update") else "display_data"
        divert(kind, {"data": data, "metadata": metadata, "transient": options.get("transient")})

    def result(data: Json, metadata: Json | None = None) -> None:
        count = shell.displayhook.prompt_count
        divert("execute_result", {"data": data, "metadata": metadata, "execution_count": count})

    def error(kind: type, value: object, traceback: list[str]) -> None:
        divert("error", {"ename": kind.__name__, "evalue": str(value), "traceback": traceback})

    def clear(wait: bool = False) -> None:
        divert("clear_output", {"wait": wait})

    silent = dict.fromkeys(["start_displayhook", "write_output_prompt", "finish_displayhook"], str)
    with (
        patched(shell.display_pub, publish=display, clear_output=clear),
        patched(shell.displayhook, write_format_data=result, **silent),
        patched(shell, _showtraceback=error, system=shell.system_piped),
    ):
        yield


def forget_result(shell: Shell, count: int | None) -> None:
    """Take a cell's value out of `Out`, `_5` and `_`, where it would stay in memory."""
    value = shell.user_ns.get("Out", {}).pop(count, None)
    for name in ("_", "__", "___", f"_{count}") if value is not None else ():
        for holder in (shell.user_ns, shell.user_ns_hidden, vars(shell.displayhook)):
            if holder.get(name) is value:
                holder[name] = ""
    if value is not None and getattr(shell.last_execution_result, "result", None) is value:
        shell.last_execution_result.result = None


def close_input_of_shell_lines() -> None:
    """A `!` line gets a terminal of its own, where a question would wait for ever."""
    module: Any = sys.modules.get("ipykernel.zmqshell")
    if sys.platform != "win32" and (run := getattr(module, "system", None)):
        module.system = lambda command: run(f"exec </dev/null; {command}")


def _flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, ValueError):  # The step may have closed or replaced it.
            stream.flush()


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)


def _drain_c_output() -> None:
    """Wait for ipykernel's watchers to relay what C code wrote, or it lands in the next cell."""
    pipes = [fd for s in (sys.stdout, sys.stderr) if (fd := getattr(s, "_fid", None)) is not None]
    if not pipes:
        return
    _libc().fflush(None)
    deadline = time.monotonic() + 0.5  # A background process may never stop writing.
    while select.select(pipes, [], [], 0)[0] and time.monotonic() < deadline:
        time.sleep(0.001)
    time.sleep(0.002)  # A watcher may hold bytes that it has read and not yet passed on.


@contextmanager
def nested_cells(shell: Shell, interrupted: Callable[[], bool]) -> Iterator[Callable[[str], Any]]:
    """A way to run a cell from inside another that leaves no mark on the outer one's reply."""
    from IPython.core.page import display_page

    def refuse_exit() -> None:
        raise RuntimeError("exit() would end the user's session. Just stop calling tools.")

    def show_traceback(*arguments: Any, usual: Any = shell.showtraceback, **options: Any) -> None:
        # The next signal would break into the formatting, and the cause is known anyway.
        if not interrupted():
            usual(*arguments, **options)

    with ExitStack() as stack:
        try:
            # IPython 8 counts a cell only after it has run, so the outer one's count is still due.
            if len(shell.history_manager.input_hist_raw) > shell.execution_count:
                shell.execution_count += 1
                stack.callback(lambda: setattr(shell, "execution_count", shell.execution_count - 1))
            stack.enter_context(patched(shell.displayhook, exec_result=None))
            stack.enter_context(patched(shell.payload_manager, write_payload=lambda *a, **k: None))
            stack.callback(shell.hooks.__setitem__, "show_in_pager", shell.hooks["show_in_pager"])
            shell.hooks["show_in_pager"] = display_page
            # The default mode takes up to a second to colour a library's source.
            stack.callback(shell.InteractiveTB.set_mode, shell.InteractiveTB.mode)
            shell.InteractiveTB.set_mode("Plain")
        except (AttributeError, KeyError) as error:
            raise _moved(f"a part of the shell ({error})") from None
        stack.enter_context(patched(shell.InteractiveTB, call_pdb=False))
        stack.enter_context(
            patched(
                shell,
                ask_exit=refuse_exit,
                showtraceback=show_traceback,
                _call_pdb=False,
                loop_runner=_run_on_private_loop,
                _last_traceback_during_displayhook=False,
            )
        )
        # Without history a trailing ";" stops working, and counts are used twice.
        yield lambda code: shell.run_cell(code, store_history=True)


@cache
def _private_loop() -> asyncio.AbstractEventLoop:
    return asyncio.new_event_loop()


def _run_on_private_loop(cell: Coroutine[Any, Any, Any]) -> Any:
    """Top-level await, while the kernel's own loop is busy with the outer cell."""
    loop, outer = _private_loop(), asyncio._get_running_loop()
    outer_task = asyncio.current_task(outer) if outer else None
    with ExitStack() as stack:
        if outer and outer_task:
            asyncio._leave_task(outer, outer_task)
            stack.callback(asyncio._enter_task, outer, outer_task)
        asyncio._set_running_loop(None)
        stack.callback(asyncio._set_running_loop, outer)
        task = loop.create_task(cell)
        try:
            while not task.done():
                # A signal that comes just as the loop goes to sleep is heard only when it wakes.
                loop.run_until_complete(asyncio.wait([task], timeout=0.2))
            return task.result()
        except KeyboardInterrupt:
            task.cancel()  # Or it would wake up during a later step.
            return loop.run_until_complete(task)
