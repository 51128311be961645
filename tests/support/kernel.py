"""A real kernel, driven as front ends drive it."""

import os
import queue
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbformat import from_dict, validate
from nbformat.v4 import new_code_cell, new_notebook, output_from_msg

from jupyter_agent.agent.cell_edits import apply_edit
from jupyter_agent.notebook.protocol import CONTROL_NAME, HOST_KEY, IOPUB_TYPE, outline
from jupyter_agent.notebook.sockets import prefer_unix_sockets

PATIENCE = int(os.environ.get("PATIENCE", 90))
_OUTPUTS = ("stream", "display_data", "execute_result", "error")


def users_environment():
    # Under this name, ipykernel stops relaying what C code prints.
    return {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.02)
    return result


def text_of(outputs):
    """What a reader would see of these outputs."""
    return "".join(
        output.get("text")
        or "\n".join(output.get("traceback", ()))
        or output["data"].get("text/plain", "") + "\n"
        for output in outputs
    )


@dataclass
class Ran:
    outputs: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    reply: dict = field(default_factory=dict)

    @property
    def ok(self):
        return self.reply["status"] == "ok"

    @property
    def text(self):
        return text_of(self.outputs)


class Kernel:
    """`cells` is the notebook that it is attached to."""

    _log = ""  # The id of the latest run's edits.

    def __init__(self, folder, environment):
        specs = KernelSpecManager(kernel_dirs=[])
        self.manager = KernelManager(kernel_name="python3", kernel_spec_manager=specs)
        prefer_unix_sockets(self.manager)
        self.manager.start_kernel(
            cwd=str(folder), env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self.client = self.manager.blocking_client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)
        self.cells = []

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def restart(self):
        self.manager.restart_kernel(now=True)
        self.client.wait_for_ready(PATIENCE)

    def execute(self, source, metadata=None, *, when=None, typed=None, counted=True):
        """`when` is a condition, and what to do once it holds. `typed` answers input().

        A list has an answer for each question, and the rest get none.
        """
        self.client.session.metadata = metadata or {}
        while self.question():  # An earlier one that got no answer.
            pass
        request = self.client.execute(
            source, store_history=counted, allow_stdin=typed is not None, stop_on_error=False
        )
        ran, displays, deadline = Ran(), {}, time.monotonic() + PATIENCE
        while True:
            assert time.monotonic() < deadline, f"The kernel is still busy with {source!r}."
            if when and when[0]():
                when = when[1]() and None
            if typed and (question := self.question()):
                ran.messages.append(question)
                self.client.input(typed if isinstance(typed, str) else typed.pop(0))
            try:
                message = self.client.get_iopub_msg(timeout=0.02)
            except queue.Empty:
                continue
            if message["parent_header"].get("msg_id") != request:
                continue
            kind, content = message["msg_type"], message["content"]
            ran.messages.append(message)
            self._log = content.get("log", self._log)
            display = content.get("transient", {}).get("display_id")
            if kind in _OUTPUTS:
                ran.outputs.append(output_from_msg(message))
                displays[display] = ran.outputs[-1]
            elif kind == "update_display_data":
                displays[display].data = content["data"]
            elif content.get("execution_state") == "idle":
                break
        while (reply := self.client.get_shell_msg(timeout=PATIENCE))["parent_header"][
            "msg_id"
        ] != request:
            pass
        ran.reply = reply["content"]
        return ran

    def question(self):
        """The kernel's request for input, if one has come."""
        with suppress(queue.Empty):
            return self.client.get_stdin_msg(timeout=0)

    def control(self, kind, **content):
        self.client.control_channel.send(self.client.session.msg(f"{kind}_request", content))
        return self.client.get_control_msg(timeout=PATIENCE)["content"]

    def stop_once(self, condition):
        """A `when` that stops the next run as the extension's button does."""
        earlier = self._log
        return (
            lambda: self._log != earlier and condition(),
            lambda: self.control(CONTROL_NAME, action="stop", log=self._log),
        )

    def value(self, expression):
        ran = self.execute(f"print(repr({expression}), end='')")
        assert ran.ok, ran.text
        return ran.text

    def add(self, source):
        self.cells.append(new_code_cell(source))
        return self.cells[-1]

    def run(self, cell, **options):
        """Run a cell, or a new one with this source, as a front end that writes cells does."""
        cell = self.add(cell) if isinstance(cell, str) else cell
        host = {"name": "runner", "cells": [outline(other) for other in self.cells]}
        ran = self.execute(
            cell.source, {**cell.metadata, "cellId": cell.id, HOST_KEY: host}, **options
        )
        cell.outputs = ran.outputs
        for message in ran.messages:
            if message["msg_type"] == IOPUB_TYPE:
                for edit in message["content"].get("edits", ()):
                    if not edit.get("relayed"):
                        apply_edit(self.cells, edit)
        self.cells[:] = [c if hasattr(c, "source") else from_dict(c) for c in self.cells]
        validate(new_notebook(cells=from_dict(self.cells)))
        return ran

    def ask(self, prompt, flags="", **options):
        return self.run(f"%%agent {flags}".strip() + f"\n{prompt}", **options)

    def with_role(self, role):
        return [c for c in self.cells if c.metadata.get("jupyter_agent", {}).get("role") == role]

    def sources(self, role):
        return [cell.source for cell in self.with_role(role)]
