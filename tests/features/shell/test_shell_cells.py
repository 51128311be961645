"""A `%%bash` cell that the agent runs again has the shell's safeguards, and the kernel's Python."""

import json
import os
import sys
from contextlib import closing

import nbformat
import psutil
import pytest

from support.exports import exported
from support.kernel import Kernel, text_of, users_environment, wait_until
from support.replies import Reply, call, code

pytestmark = pytest.mark.kernel

FREELY = "--mode general --approve none"
SECRET = "made-up-word-1234567"


def shell(command="", **arguments):
    return Reply(calls=(call("shell", command=command, **arguments),))


def editor(action, path, **arguments):
    return Reply(calls=(call("editor", action=action, path=path, **arguments),))


def refreshed(kernel, model, flags=FREELY):
    prompt = kernel.with_role("prompt")[-1]
    prompt.source = f"%%agent {flags} --refresh\nGo."
    model.script("Done again.")
    return kernel.run(prompt)


def is_alive(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("start", ["", "exec "])
def test_a_secret_stays_masked_when_its_cell_is_refreshed(kernel, model, tmp_path, start):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf" / ".env").write_text(f"export DB_PASSWORD={SECRET}\n")
    command = f"{start}bash -c 'echo login $DB_PASSWORD; sleep 0.2'"
    model.script(shell("cd conf"), shell("source .env"), shell(command), "Done.")
    kernel.ask("Go.", FREELY)
    ran = refreshed(kernel, model)
    assert text_of(kernel.with_role("step")[-1].outputs) == "login ***\n"
    assert SECRET not in json.dumps([model.requests, kernel.cells]) + str(ran.messages)


def test_a_fetched_secret_is_masked_after_a_timeout_too(kernel, model, tmp_path):
    (tmp_path / "word").write_text(SECRET)
    model.script(code("%%bash\nTOKEN=$(cat word)\necho login $TOKEN\nsleep 60"), "Done.")
    ran = kernel.ask("Go.", "--approve none --timeout 1")
    assert "login ***" in model.results()[0]
    assert "Timed out" in model.results()[0]
    assert SECRET not in json.dumps([model.requests, kernel.cells]) + str(ran.messages)


def test_a_cells_programs_end_with_its_timeout_and_with_reset(kernel, model, tmp_path):
    (tmp_path / "m").write_text("0")
    model.script(
        shell("sleep 60 >/dev/null 2>&1 & echo $! > left"),
        shell("sleep $(cat m) & echo $! > waited; wait"),
        "Done.",
    )
    kernel.ask("Go.", FREELY)
    (tmp_path / "m").write_text("60")
    assert "Timed out" in refreshed(kernel, model, "--approve none --timeout 1").text
    assert not is_alive(tmp_path / "waited")
    assert not is_alive(tmp_path / "left")  # A Refresh that fails is taken back whole.
    (tmp_path / "m").write_text("0")
    refreshed(kernel, model, "--approve none")
    assert is_alive(tmp_path / "left")
    kernel.run("%agent reset")
    assert not is_alive(tmp_path / "left")


def test_stop_ends_a_cells_programs(kernel, model, tmp_path):
    script = "setsid sleep 60 & echo $! > pid; kill -INT $PPID; wait"
    model.script(code(f"%%bash\n{script}"))
    kernel.ask("Go.", "--approve none")
    wait_until(lambda: not is_alive(tmp_path / "pid"))


def test_rules_see_each_part_of_a_cell_or_a_line(kernel, model, tmp_path):
    kernel.run("%config JupyterAgent.rules = 'allow process:echo *, deny process:rm *'")
    denied = ["%%bash\ntouch a; rm a", "%%sh\ntouch a\nrm a", "!touch a; rm a"]
    allowed = "%%bash\n{\necho 1 > b\necho 2\n} </dev/null"
    model.script(*map(code, [*denied, allowed]), "Done.")
    kernel.ask("Go.")
    assert ["rules forbid" in result for result in model.results()] == [True] * 3 + [False]
    assert os.listdir(tmp_path) == ["b"]


def test_only_what_a_cell_computed_is_traced(kernel, model, tmp_path):
    (tmp_path / "t.txt").write_text("total 4711\n")
    answer = "They are 4711, 6933, 8155 and 5822."
    steps = [shell("cat t.txt"), shell("expr 6000 + 933", action="start"), shell("echo 8155")]
    model.script(*steps, editor("view", "t.txt"), shell("expr 5000 + 822"), answer, answer)
    kernel.ask("Go.", FREELY)
    model.script(answer, answer)
    kernel.ask("Say it again.")
    for cell in kernel.with_role("answer"):
        assert cell.metadata.jupyter_agent["untraced"] == ["4711", "6933", "8155"]


def test_the_model_is_told_where_paths_start_and_what_stays_old(kernel, model, tmp_path):
    (tmp_path / "proj").mkdir()
    (tmp_path / "proj" / "run.sh").write_text("echo old\n")
    steps = [shell("cd proj"), editor("view", "run.sh"), editor("create", "new.sh", text="ls\n")]
    model.script(*steps, editor("replace", "proj/run.sh", old="old", text="new"), "Done.")
    kernel.ask("Go.", FREELY)
    assert ["working folder" in result for result in model.results()[:3]] == [True] * 3
    assert "keeps the old code" in model.results()[3]


def test_a_saved_skill_leaves_edits_out_and_says_so(kernel, model, tmp_path):
    model.script(editor("create", "s.sh", text="echo $1\n"), shell("n=7; . s.sh $n"), code("n = 1"))
    model.script("Done.")
    kernel.ask("Go.", FREELY)
    report = kernel.run("%agent skills save count --project").text
    assert "and 2 steps" in report
    assert "The edits of s.sh are not saved" in report
    kernel.run("%agent trust")
    model.script("Done.")
    kernel.ask("Again.", "--skill count --approve none")
    assert kernel.sources("step")[-2:] == ["%%bash\nn=7; . s.sh $n", "n_2 = 1"]
    assert model.results()[-2].strip() == "7"


def test_shell_steps_are_saved_as_a_skill_without_the_extension(kernel, model, tmp_path):
    model.script(shell("expr 6 + 1"), shell("expr oops + 1"), code("n = 8"), "Done.")
    assert kernel.execute(f"%%agent {FREELY}\nGo.").ok
    assert "and 2 steps" in kernel.execute("%agent skills save sums --project").text
    steps = (tmp_path / ".agents/skills/sums/notebook-steps.md").read_text()
    assert "%%bash\nexpr 6 + 1" in steps
    assert "$n = 8" in steps
    assert "oops" not in steps


def test_the_model_is_warned_of_a_pip_that_is_not_the_kernels(kernel, model, tmp_path):
    for folder, name in [("own", "python"), ("other", "pip")]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / name).write_text("#!/bin/sh\necho ran\n")
        (tmp_path / folder / name).chmod(0o755)
    kernel.execute(
        "import os, sys\n_before = sys.executable, os.environ['PATH']\n"
        f"os.environ['PATH'] = '{tmp_path}/own:{tmp_path}/other:' + os.defpath"
    )
    # The shell's watchdog is started with this program, so it must be a real Python.
    (tmp_path / "own" / "python3").symlink_to(sys.executable)
    try:
        kernel.execute(f"sys.executable = '{tmp_path}/own/python3'")
        model.script(shell("python x"), shell("seq 1 && pip list"), "Done.")
        kernel.ask("Go.", FREELY)
    finally:
        kernel.execute("sys.executable, os.environ['PATH'] = _before")
    assert model.results() == ["ran", "1\nran\nThis pip may not be the kernel's."]


@pytest.mark.heavy
def test_python_is_the_kernels_though_it_was_not_activated(model, tmp_path):
    bare = users_environment() | {"PATH": os.defpath}
    command = "python -c 'import sys; print(sys.prefix)'"
    with closing(Kernel(tmp_path, bare)) as kernel:
        kernel.run("%load_ext jupyter_agent")
        for _ in range(2):  # Undo takes the first cell away.
            kernel.run("%agent undo") if kernel.sources("step") else None
            model.script(shell("seq 2"), shell(command), shell(command), "Done.")
            kernel.ask("Go.", FREELY)
            assert model.results()[-1] == sys.prefix
            assert [step[:2] for step in kernel.sources("step")] == ["%%", "# ", "%%", "%%"]
        assert sys.prefix not in "".join(kernel.sources("step"))
        cells = nbformat.from_dict(kernel.cells)
        kernel.restart()
        assert [kernel.run(step).text for step in kernel.sources("step")][-1] == f"{sys.prefix}\n"
    model.lines.clear()
    _, path = exported(tmp_path, cells, prune=True)
    assert "os.environ" in "".join(cell.source for cell in nbformat.read(path, 4).cells)
