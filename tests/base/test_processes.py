"""Ending a program with all that it started."""

import os
import subprocess

import psutil
import pytest

from jupyter_agent.base import processes

from support.kernel import wait_until
from support.web import alive

pytestmark = pytest.mark.skipif(os.name != "posix", reason="The programs are shell scripts")


def test_a_program_that_keeps_starting_others_is_killed_with_them():
    script = "trap '' TERM; for i in $(seq 200); do sleep 60 & sleep 0.01; done; wait"
    with subprocess.Popen(["sh", "-c", script], start_new_session=True) as shell:
        wait_until(lambda: len(processes.find_descendants(shell.pid)) > 3)
        root = psutil.Process(shell.pid)
        processes.end(lambda: {root, *processes.find_descendants(shell.pid)}, grace=0)
        assert not processes.find_marked("no such mark", [shell.pid])


def test_a_supervised_server_ends_with_its_input_whatever_its_environment(tmp_path):
    (tmp_path / "psutil.py").write_text("raise SystemExit('The wrong psutil')")
    command = processes.supervised(["sh", "-c", "trap '' TERM; sleep 60 & echo up; wait"])
    environment = {"PATH": os.defpath, "PYTHONPATH": str(tmp_path)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as supervisor:
        assert supervisor.stdout.readline() == b"up\n"
        started = processes.find_descendants(supervisor.pid)
    assert len(started) == 2
    assert not alive(started)
