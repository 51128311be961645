"""The ways that Windows needs, chosen explicitly. None of this shows that Windows itself works."""

import ntpath
import threading
from pathlib import Path

import psutil
import pytest

from jupyter_agent.base import files, processes
from jupyter_agent.base.errors import AgentError
from jupyter_agent.features.export.sandbox.copies import below_root, from_below_root
from jupyter_agent.models.embedded import engine

from support.replies import Reply, code


@pytest.fixture
def windows(kernel):
    """A kernel whose interrupts wake no blocked call."""
    kernel.execute("import signal, subprocess\nvars(signal).pop('pthread_kill', None)")
    return kernel


def test_stop_ends_a_blocked_read_of_the_models_reply(windows, model):
    model.script(Reply("Never finished.", hold=threading.Event()), code("x = 6 * 7"), "Done.")
    assert not windows.ask("Go.", when=windows.stop_once(model.waiting.is_set)).ok
    assert windows.ask("Again.").ok
    assert windows.value("x") == "42"


def test_stop_ends_the_wait_for_an_answer(windows):
    source = """
from jupyter_agent.agent.interrupts import Interrupts
channel = get_ipython().magics_manager.registry["AgentMagics"].channel
with (interrupts := Interrupts()).listening(), interrupts.limited(0.2), interrupts.allowed():
    channel.ask(lambda question: None, 600)
"""
    assert windows.execute(source).reply["ename"] == "KeyboardInterrupt"


def test_a_timeout_ends_the_program_that_a_step_waits_for(windows, model):
    model.script(code("partial = 1\nsubprocess.run(['sleep', '600'])"), "Too slow.")
    assert windows.ask("Go.", "--timeout 1 --approve none").ok
    assert "Timed out" in model.results()[0]
    assert windows.value("'partial' in dir()") == "False"


def test_an_orphan_is_not_among_the_processes_that_a_kernel_ends(tmp_path):
    orphan = processes.start_orphan(["sleep", "600"], tmp_path / "log", cwd=tmp_path)
    try:
        assert processes.is_alive(orphan)
        assert tmp_path.samefile(orphan.cwd())
        assert orphan not in psutil.Process().children(recursive=True)
    finally:
        orphan.kill()


@pytest.mark.parametrize("as_orphan", [True, False])
def test_an_engine_that_dies_as_it_starts_is_reported(tmp_path, monkeypatch, as_orphan):
    monkeypatch.setattr(engine, "AS_ORPHAN", as_orphan)
    (damaged := tmp_path / "model.gguf").write_text("Not a model.")
    with pytest.raises(AgentError, match="could not start"):
        list(engine.connect(damaged, tmp_path, 512, 1))
    assert "model.gguf" in engine.engine_files(damaged, tmp_path, 512).log.read_text()


def test_a_file_that_is_open_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    refusals = [PermissionError(), PermissionError()]

    def replace(draft, path, usual=Path.replace):
        if refusals:
            raise refusals.pop()
        return usual(draft, path)

    monkeypatch.setattr(files, "BUSY_SECONDS", 600)
    monkeypatch.setattr(Path, "replace", replace)
    with files.atomic_write(tmp_path / "a.txt") as file:
        file.write(b"new")
    assert (tmp_path / "a.txt").read_text() == "new"


@pytest.mark.parametrize(
    ("path", "relative", "plain"),
    [
        ("C:\\", "C", "C:\\"),
        (r"D:\data\a.csv", r"D\data\a.csv", r"D:\data\a.csv"),
        (r"\\?\D:\data", r"D\data", r"D:\data"),
        (r"\\host\share\a.csv", r"UNC\host\share\a.csv", r"\\host\share\a.csv"),
        (r"\\?\UNC\host\share\a.csv", r"UNC\host\share\a.csv", r"\\host\share\a.csv"),
    ],
)
def test_each_drive_and_share_has_a_folder_in_the_mirror(path, relative, plain):
    assert below_root(path, ntpath) == relative
    assert from_below_root(relative, ntpath) == plain
