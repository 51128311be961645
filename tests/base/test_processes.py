"""Ending a program with all that it started."""

import os
import signal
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


def test_a_shell_is_ended_before_it_can_go_on_to_its_next_command(tmp_path):
    shell = subprocess.Popen(["sh", "-c", "sleep 600; touch went_on"], cwd=tmp_path)
    (child,) = wait_until(lambda: processes.find_descendants(shell.pid))

    class WaitedFor(psutil.Process):
        def send_signal(self, number):
            super().send_signal(number)
            shell.wait()

    processes.send_signal([WaitedFor(child.pid), psutil.Process(shell.pid)], signal.SIGTERM)
    assert not (tmp_path / "went_on").exists()
