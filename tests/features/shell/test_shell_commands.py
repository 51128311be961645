"""Reading commands, carrying state into cells, and PowerShell, without a kernel."""

import os
import shlex
import shutil
import subprocess

import pytest

from jupyter_agent.features.shell.cell import cell_source
from jupyter_agent.features.shell.dialects import Bash, PowerShell, dialect_for
from jupyter_agent.features.shell.process import HEAD_CHARACTERS, TAIL_CHARACTERS, OutputBuffer
from jupyter_agent.features.shell.session import Session
from jupyter_agent.features.shell.state import State
from jupyter_agent.features.shell.tool import ShellTool
from jupyter_agent.safety.guard.shell import effects_of, only_looks

from support.kernel import text_of, wait_until


@pytest.fixture
def bash(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = Session(Bash("bash"))
    yield session
    session.end_processes()


def run(session, command):
    job = session.start(command, in_background=False)
    wait_until(job.process.is_over)
    session.adopt_state(job)
    return text_of(job.process.output.take()), job.process.status


def as_cell(session, command):
    """What the command's cell prints, run as IPython's script magics run it."""
    magic, _, body = cell_source(command, session.state, session.dialect).partition("\n")
    program = shlex.split(magic.removeprefix("%%").removeprefix("script "))
    return subprocess.run(program, input=body + "\n", text=True, capture_output=True).stdout


@pytest.mark.parametrize(
    ("command", "is_look"),
    [
        ("ls -la | head -3 && cat 'a b' 2>/dev/null", True),
        ("cd data; export A=1; B='x y'", True),
        ("grep -rn price . 2>&1\ngit status", True),
        ("sed -n '1,5p' a.py", True),
        ("cat a > b", False),
        ("cat a | tee b", False),
        ("ls; rm a", False),
        ("ls $(rm a)", False),
        ('ls "`rm a`"', False),
        ("find . -name '*.tmp' -delete", False),
        ("A=1 python run.py", False),
        ("env A=1 python run.py", False),
        ("sed -n 1p -i a", False),
        ("lsof", False),
        ("wc -l a.csv", False),
        ("grep -ic oslo a.csv", False),
        ("echo 42", False),
    ],
)
def test_what_only_looks(command, is_look):
    assert only_looks(command) == is_look


@pytest.mark.parametrize(
    ("command", "targets"),
    [
        ("git log --grep 'a; b' | wc -l && rm x", ["git log --grep 'a; b'", "wc -l", "rm x"]),
        ("make 2>&1 & rm x", ["make 2>&1", "rm x"]),
        ("git log # it's\nrm x # it's", None),
        ("git log $'\\''; rm x; echo \\'", None),
        ("git log \\>& rm x", ["git log \\>", "rm x"]),
        ('git log "$(rm x)"', None),
        ("git log <(rm x)", None),
        ("git apply <<E\nx\nE", None),
        ("if true; then rm x; fi", None),
        ("git log 'open", None),
    ],
)
def test_rules_see_each_program_or_else_the_whole(command, targets, tmp_path):
    found = [effect.target for effect in effects_of(command, "bash", str(tmp_path))]
    assert found == (targets or [f"bash: {command}"])


def test_installs_and_credentials_are_effects_of_their_own(tmp_path):
    (tmp_path / ".env").touch()
    effects = effects_of("pip install x && cat .env", "bash", str(tmp_path))
    assert [effect.kind for effect in effects] == ["install", "process", "credentials"]


@pytest.mark.parametrize(
    ("setting", "command"),
    [
        ("export A=$'it\\'s \"$x\"\\n\\\\ é'", "printenv A"),
        ("a=(1 'b c'); declare -A m=([k]=v); declare -i n=4", 'echo "${a[1]}" ${m[k]} $n'),
        ("n=2; f() { echo $n; }; g() { f; }", "g"),
        ("mkdir -- -a '~b'; cd ./-a; cd '../~b'", "basename $PWD; cd - >/dev/null; pwd"),
        ("unset HOME", "echo ${HOME-gone}"),
        ('export PATH="$PWD/bin:$PATH"; cd /', "printenv PATH"),
        ("set -euo pipefail; IFS=,; A=1; false", "echo $A; false; echo on"),
        ("trap 'echo bye' EXIT; A=1", "echo $A"),
        ("A=1; exit 3", "echo $A"),
        ("export TOKEN=$(echo terces-a | rev)", "printenv TOKEN | wc -c"),
        ("export SORT_KEY=region MAX_TOKENS=100", "printenv SORT_KEY MAX_TOKENS"),
        ("A=1", "cat <<E\n$A\nE\nread line\necho end$line"),
    ],
)
def test_a_cell_prints_what_the_shell_did(bash, setting, command):
    run(bash, setting)
    assert bash.state != State()
    expected = as_cell(bash, command)
    assert expected
    assert run(bash, command) == (expected, 0)


def test_a_cell_holds_no_path_of_this_machine(bash):
    run(bash, 'mkdir a; export PATH="$PWD/bin:$PATH"; cd a')
    assert cell_source("make", bash.state, bash.dialect) == (
        '%%bash\nexport PATH="$PWD"/bin:"$PATH"\ncd a || exit\nmake'
    )


def test_a_command_that_changes_nothing_leaves_no_state(bash):
    assert run(bash, "echo $RANDOM | cat >/dev/null\nnothing") == (
        "bash: line 2: nothing: command not found\n",
        127,
    )
    assert run(bash, "set -x; exec true")[1] == 0
    assert bash.state == State()


def test_the_buffer_keeps_both_ends_and_cuts_no_word():
    output = OutputBuffer()
    for _ in range(3000):
        output.write("stdout", "a-long-secret " * 71)
    text = text_of(output.take())
    assert len(text) < HEAD_CHARACTERS + TAIL_CHARACTERS + 100
    assert set(text.replace("[2,982,000 characters were printed. The last:]", "").split()) == {
        "a-long-secret"
    }
    assert output.take() == []


def test_on_windows_the_tool_is_powershell(tmp_path):
    dialect = dialect_for("win32")
    schema = ShellTool(Session(dialect)).schema
    assert (schema.name, schema.description[:24]) == ("powershell", "Run a PowerShell command")
    arguments = dialect.prepare("'é'", State(), tmp_path)
    assert arguments[-2:] == ["-File", str(tmp_path / "main.ps1")]
    assert (tmp_path / "command.ps1").read_bytes().startswith(b"\xef\xbb\xbf")
    (tmp_path / "before").write_text('{"folder": "C:/", "variables": {"env:OLD": "1"}}')
    (tmp_path / "after").write_text(
        '{"folder": "D:/it\'s", "variables": {"env:A(x86)": "it’s $x", "n": 2, "m": true}}', "utf-8"
    )
    assert cell_source("$n", dialect.state_in(tmp_path), dialect).split("\n")[1:] == [
        "${env:A(x86)} = 'it’’s $x'",
        "$env:OLD = $null",
        "$n = 2",
        "Set-Location -LiteralPath 'D:/it''s' -ErrorAction Stop",
        "$n",
    ]
    assert effects_of('git "a\\"; rm x; "\\" "', "PowerShell", "")[0].target[:11] == "PowerShell:"


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed")
def test_the_powershell_scripts_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("it's")
    session = Session(PowerShell("pwsh"))
    try:
        assert run(session, "1 + 1") == ("2\n", 0)
        assert session.state == State()
        run(session, "cd \"it's\"; $env:UNIT = 'é ''g'; $n = 3; $env:PATH += ':/x'")
        command = "if ($n) {\n  $n * 2\n}\n$env:UNIT\nSplit-Path -Leaf $PWD\n$env:PATH[-1]"
        assert run(session, command) == ("6\né 'g\nit's\nx\n", 0)
        assert as_cell(session, command) == "6\né 'g\nit's\nx\n"
        commands = [
            "$m = 1; exit 4",
            "exit 0",
            "sh -c 'exit 5'",
            "Get-Item nothing",
            "throw 'x'",
            "(",
        ]
        assert [run(session, one)[1] for one in commands] == [4, 0, 5, 1, 1, 1]
        assert run(session, "$m") == ("1\n", 0)
    finally:
        session.end_processes()
