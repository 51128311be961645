"""The general agent's shell, with real bash in a real kernel."""

import os
import signal

import nbformat
import psutil
import pytest

from jupyter_agent.features.shell.process import HEAD_CHARACTERS

from support.exports import exported
from support.kernel import Kernel, text_of, users_environment, wait_until
from support.replies import Reply, call, code

pytestmark = pytest.mark.kernel

FREELY = "--mode general --approve none"
# A child, one that leaves the session, one with no environment, and one that ignores SIGTERM.
FAMILY = """
sleep 300 & echo $! >> pids
(setsid sleep 300 & echo $! >> pids)
(env -i sleep 300 & echo $! >> pids)
(trap '' TERM; sleep 300 & echo $! >> pids)
echo $$ >> pids; touch started; sleep 300"""


def shell(command="", **arguments):
    return Reply(calls=(call("shell", command=command, **arguments),))


def alive(folder):
    pids = [int(word) for word in (folder / "pids").read_text().split()]
    assert len(pids) == 5
    found = (psutil.Process(pid) for pid in pids if psutil.pid_exists(pid))
    try:
        return [process.pid for process in found if process.status() != psutil.STATUS_ZOMBIE]
    except psutil.NoSuchProcess:
        return alive(folder)


def children(kernel):
    return psutil.Process(kernel.manager.provisioner.pid).children(recursive=True)


def test_state_lasts_and_cells_carry_it_to_a_verified_export(kernel, model, tmp_path):
    (tmp_path / "raw data").mkdir()
    (tmp_path / "raw data" / "a.txt").write_text("b\na\n")
    model.script(
        shell("cd 'raw data' && export UNIT='k g' && n=3 && unused=1 && ls"),
        shell("twice() { echo $(($1 * 2)); }"),
        shell('sort a.txt > sorted.txt; echo "$UNIT" $(twice $n); echo once >> count'),
        shell("cat\nwc -l < sorted.txt"),
        shell("echo partly; exit 3"),
        code("print(open('raw data/sorted.txt').read())"),
        "Sorted.",
    )
    assert kernel.ask("Sort it.", FREELY).ok
    assert [text.split("\n")[0] for text in model.results()[:5]] == (
        ["a.txt", "(no output)", "k g 6", "2", "partly"]
    )
    assert "Exit status 3." in model.results()[4]
    assert (tmp_path / "raw data" / "count").read_text() == "once\n"
    assert kernel.sources("step")[2] == (
        "%%bash\nexport UNIT='k g'\ncd 'raw data' || exit\n{\ncat\nwc -l < sorted.txt\n} </dev/null"
    )
    assert "unused" not in "".join(kernel.sources("step"))
    assert children(kernel) == []
    for made in ("sorted.txt", "count"):
        (tmp_path / "raw data" / made).unlink()
    cells = nbformat.from_dict(kernel.cells)
    report, _ = exported(tmp_path, cells, verify=True, confirm=lambda question: True)
    assert report.ok, report


def test_commands_are_asked_about_and_rules_see_each_part(kernel, model, tmp_path):
    kernel.run("%config JupyterAgent.rules = 'allow process:echo *, deny process:rm *'")
    commands = ["echo a", "echo a; touch b", "echo $(touch c)", "for f in b; do rm $f; done"]
    model.script(*map(shell, [*commands, "touch d", "touch d", "touch e"]), "Done.")
    ran = kernel.execute(
        "%%agent --mode general\nGo.", typed=["y", "Not that.", "k", "e", "touch f", " "]
    )
    asked = [m["content"]["prompt"] for m in ran.messages if m["msg_type"] == "input_request"]
    assert "would run the program touch b. Run it?" in asked[0]
    assert "Not that." in model.results()[2]
    assert "rules forbid" in model.results()[3]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "d", "f"]
    assert model.results()[-1].startswith("The user changed it to:\ntouch f\n")


def test_a_job_takes_input_and_signals(kernel, model):
    model.script(
        shell("echo Name?; read name; echo Hello $name; wc -l", action="start", timeout=60),
        shell("Ada", action="send", job=1, timeout=60),
        shell("one more", action="send", timeout=0.01),
        shell(action="close", timeout=60),
        shell("trap 'echo Bye; exit 4' INT; echo Up; while :; do sleep 0.1; done &", timeout=60),
        shell(action="interrupt", timeout=60),
        shell("late", action="send", job=2),
        shell(action="read", job=7),
        "Done.",
    )
    assert "Background job 1, which no cell repeats" in kernel.ask("Go.", FREELY).text
    asked, greeted, _, counted, _, interrupted, late, unknown = model.results()
    assert asked.startswith("Name?\nJob 1 is running.")
    assert greeted.startswith("Hello Ada\n")
    assert counted == "1\nJob 1 has ended with status 0."
    assert interrupted == "Bye\nJob 2 has ended with status 4."
    assert ("no more input" in late, "no such job" in unknown) == (True, True)
    assert (kernel.sources("step"), children(kernel)) == ([], [])


def test_input_for_a_job_is_asked_about_too(kernel, model, tmp_path):
    model.script(shell("bash", action="start", timeout=0.01), shell("touch a", action="send"))
    model.script(shell(action="close", timeout=60), "Done.")
    kernel.execute("%%agent --mode general\nGo.", typed=["y", "n"])
    assert "refused" in model.results()[1]
    assert not (tmp_path / "a").exists()


def test_a_timeout_ends_every_process_and_keeps_the_state(kernel, model, tmp_path):
    model.script(shell("export A=kept"), shell(FAMILY, timeout=2), shell("printenv A"), "Done.")
    kernel.ask("Go.", FREELY)
    assert model.results()[1:] == ["Timed out after 2 s, and was ended.", "kept"]
    assert alive(tmp_path) == []
    assert kernel.sources("step")[0].startswith("# This step timed out")


@pytest.mark.parametrize("action", ["run", "start"])
def test_stop_leaves_no_process(kernel, model, tmp_path, action):
    model.script(shell(FAMILY, action=action), code("import time; time.sleep(300)"))
    stop = (tmp_path / "started").exists, kernel.manager.interrupt_kernel
    assert not kernel.ask("Go.", FREELY, when=stop).ok
    assert (alive(tmp_path), children(kernel)) == ([], [])


@pytest.mark.parametrize("command", ["%agent reset", "%agent undo"])
def test_a_job_outlasts_its_run_but_not_a_reset_or_undo(kernel, model, tmp_path, command):
    model.script(shell("cd /"), shell(f"cd {tmp_path}; echo Up" + FAMILY, action="start"), "Up.")
    kernel.ask("Go.", FREELY)
    wait_until((tmp_path / "started").exists)
    assert len(alive(tmp_path)) == 5
    assert kernel.run(command).ok
    assert (alive(tmp_path), children(kernel)) == ([], [])
    model.script(shell("pwd"), "Here.")
    kernel.ask("Where?", FREELY)
    assert model.results()[-1] == str(tmp_path)


@pytest.mark.parametrize("ending", ["killed", pytest.param("shut down", marks=pytest.mark.heavy)])
def test_no_process_outlives_the_kernel(model, tmp_path, ending):
    kernel = Kernel(tmp_path, users_environment())
    try:
        model.script(shell(FAMILY, action="start", timeout=0.01), "Up.")
        kernel.run("%load_ext jupyter_agent")
        kernel.ask("Go.", FREELY)
        wait_until((tmp_path / "started").exists)
        started = children(kernel)
        if ending == "killed":
            os.kill(kernel.manager.provisioner.pid, signal.SIGKILL)
        else:
            kernel.manager.shutdown_kernel()
        wait_until(lambda: not alive(tmp_path), "the job to end")
        wait_until(lambda: not [p for p in started if p.is_running() and p.status() != "zombie"])
    finally:
        kernel.close()


def test_a_program_that_is_left_running_becomes_a_job(kernel, model):
    model.script(shell("sleep 300 & echo $((1 + 1))"), shell(action="kill"), "Done.")
    kernel.ask("Go.", FREELY)
    assert model.results()[0] == "2\nIt left a program running, which is now job 1."
    (source,) = kernel.sources("step")
    assert source.startswith("# This left a program running")
    assert children(kernel) == []


def test_endless_output_is_cut_and_ended(kernel, model):
    model.script(shell("yes"), shell("no-such-program"), "Done.")
    kernel.ask("Go.", FREELY)
    assert len(model.results()[0]) <= 15_000
    assert "It was ended after printing" in model.results()[0]
    (cell,) = kernel.with_role("step")
    assert len(text_of(cell.outputs)) < 1.1 * HEAD_CHARACTERS


def test_keys_reach_neither_the_model_nor_the_cells(kernel, model, tmp_path):
    key, token = "key-of-the-model-123", "token-of-the-site-456"
    (tmp_path / ".env").write_text(f"export SITE_TOKEN={token} HOST=inner.example\n")
    kernel.execute(f"import os; os.environ['JUPYTER_AGENT_API_KEY'] = os.environ['COPY'] = {key!r}")
    model.script(
        shell("printenv JUPYTER_AGENT_API_KEY COPY | rev"),
        shell("source .env"),
        shell("export DB_PASSWORD=spelled-out"),
        shell('echo "$SITE_TOKEN $DB_PASSWORD ${#SITE_TOKEN}" | sort'),
        "Done.",
    )
    kernel.ask("Go.", FREELY)
    kernel.execute("del os.environ['COPY']")
    assert (model.results()[0], model.results()[3]) == ("(no output)", "*** *** 21")
    for secret in (token, "spelled-out", "inner.example"):
        assert secret not in str(kernel.cells)
    last = kernel.sources("step")[-1]
    assert "DB_PASSWORD: is a secret" in kernel.execute(last).text
    kernel.execute("os.environ['DB_PASSWORD'] = 'p'")
    assert kernel.execute(last).text == f"{token} p 21\n"
    kernel.execute("del os.environ['DB_PASSWORD']")


def test_schema_sends_no_output(kernel, model, tmp_path):
    (tmp_path / "Oslo").mkdir()
    (tmp_path / "Oslo" / "a.csv").write_text("Bergen\n")
    model.script(shell("cd O*; cat a.csv"), shell("sort a.csv; cat $(cat a.csv)"))
    model.script(shell("cat a.csv", action="start"), "Done.")
    kernel.ask("Go.", f"{FREELY} --privacy schema")
    assert "Exit status 1." in model.results()[1]
    assert ("Bergen" in model.sent(), "Oslo" in "".join(model.results())) == (False, False)


def test_a_command_does_not_run_elsewhere_when_its_folder_is_gone(kernel, model, tmp_path):
    model.script(shell("mkdir a; cd a; rmdir ../a"), shell("touch b"), "Done.")
    kernel.ask("Go.", FREELY)
    assert "folder is gone" in model.results()[1]
    assert list(tmp_path.iterdir()) == []


def test_the_text_protocol_has_both_tools_and_settings_turn_them_off(kernel, model, tmp_path):
    kernel.run("%config JupyterAgent.protocol = 'text'")
    calls = (
        call("editor", action="create", path="a.txt", text="tea\n"),
        call("shell", command="rev a.txt"),
    )
    model.script(*(f'<tool_call>{{"name": "{n}", "arguments": {a}}}</tool_call>' for n, a in calls))
    model.script("<solution>Done.</solution>", "Hello.")
    assert kernel.ask("Go.", FREELY).ok
    assert "<observation>\naet\n</observation>" in model.sent()
    kernel.run("%config JupyterAgent.shell = False\n%config JupyterAgent.editor = False")
    kernel.ask("Hello.", FREELY)
    for line in ("- shell: Run a bash", "- editor: view"):
        assert (line in model.sent(0), line in model.sent()) == (True, False)
