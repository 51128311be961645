"""A subshell runs its cells off the main thread, which no signal can reach."""

import threading

import pytest

from support.replies import Reply, code


@pytest.fixture
def subshell(kernel, monkeypatch):
    """The kernel, with each cell sent to a subshell."""
    subshell_id = kernel.control("create_subshell")["subshell_id"]
    send = kernel.client.shell_channel.send

    def send_to_subshell(message):
        message["header"]["subshell_id"] = subshell_id
        send(message)

    monkeypatch.setattr(kernel.client.shell_channel, "send", send_to_subshell)
    kernel.execute("import os, subprocess, threading, time")
    assert kernel.value("threading.current_thread() is threading.main_thread()") == "False"
    return kernel


@pytest.mark.parametrize(
    "endless",
    [
        "while True: pass",
        "time.sleep(600)",
        "import asyncio\nawait asyncio.sleep(600)",
        "subprocess.run(['sleep', '600'])",
    ],
)
def test_a_step_times_out_and_the_run_goes_on(subshell, model, endless):
    model.script(code(f"partial = 1\n{endless}"), "Too slow.")
    ran = subshell.ask("Go.", "--timeout 1 --approve none")
    assert ran.ok, ran.text
    assert "Timed out" in model.results()[0]
    assert subshell.value("'partial' in dir()") == "False"


def test_stop_ends_the_wait_for_a_silent_model(subshell, model):
    model.script(
        Reply("Never finished.", hold=threading.Event()), code("x = 6 * 7\nx"), "It is 42."
    )
    assert not subshell.ask("Go.", when=subshell.stop_once(model.waiting.is_set)).ok
    assert subshell.ask("Again.").ok
    assert subshell.value("x") == "42"
