"""The general agent's file editor, and undoing its edits, in a real kernel."""

import subprocess
import sys

import nbformat
import pytest

from support.exports import exported
from support.replies import Reply, call, code, error

pytestmark = pytest.mark.kernel

GENERAL = "--mode general"
HELPERS = "RATE = 2\n\n\ndef price(n):\n    return n * RATE\n"


def editor(action, path, **arguments):
    return Reply(calls=(call("editor", action=action, path=str(path), **arguments),))


def rate(old, new):
    return editor("replace", "helpers.py", old=f"RATE = {old}", text=f"RATE = {new}")


def asked(ran):
    return [m["content"]["prompt"] for m in ran.messages if m["msg_type"] == "input_request"]


@pytest.fixture
def helpers(kernel, tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS)
    (tmp_path / "shop.py").write_text("from helpers import RATE\nDOUBLE = RATE * 2\n")
    kernel.execute(
        "import sys, importlib; sys.dont_write_bytecode = False; sys.path_importer_cache.clear()\n"
        "for _ in ('helpers', 'shop', 'fresh'): sys.modules.pop(_, None)"
    )
    return tmp_path / "helpers.py"


def test_an_edit_reloads_and_undo_takes_both_back(kernel, model, helpers):
    kernel.run("import helpers, shop\nfrom helpers import price as cost, RATE\nold = cost")
    model.script(rate(2, 3), rate(3, 4), code("print(cost(5), RATE, shop.DOUBLE)"), "Twenty.")
    text = kernel.ask("Raise it.", GENERAL).text
    assert ("Reloaded helpers, shop." in text, "overwrote" in text) == (True, False)
    assert model.results()[-1] == "20 4 8"
    assert kernel.sources("step")[0].startswith(
        "# Edited the file helpers.py:\n# @@ line 1\n# -RATE = 2\n# +RATE = 3\n"
    )
    text = kernel.run("%agent undo").text
    assert text.count("Restored the file helpers.py.") == 1
    assert "Not " not in text
    assert helpers.read_text() == HELPERS
    assert kernel.value("(cost(5), RATE, shop.DOUBLE, helpers.price is old)") == "(10, 2, 4, True)"


@pytest.mark.heavy
def test_the_notebook_runs_again_after_an_edit(kernel, model, helpers, tmp_path):
    kernel.run("from helpers import price")
    model.script(editor("create", "a.txt", text="x\f%nothing\u2028!false\n"), rate(2, 3))
    model.script(code("price(5)"), "Fifteen.")
    kernel.ask("Raise it.", GENERAL)
    report, _ = exported(tmp_path, nbformat.from_dict(kernel.cells), verify=True)
    assert report.ok, report


def test_undo_reaches_modules_that_were_imported_after_the_edit(kernel, model, helpers, tmp_path):
    model.script(rate(2, 3), editor("create", "new/fresh.py", text="A = 1\n"))
    model.script(code("import helpers\nfrom new import fresh"), "Done.")
    kernel.ask("Go.", GENERAL)
    kernel.run("from helpers import RATE")
    assert "Removed the file new/fresh.py." in kernel.run("%agent undo").text
    assert not (tmp_path / "new").exists()
    assert kernel.value("(RATE, 'new.fresh' in sys.modules)") == "(2, False)"


def test_undo_leaves_a_file_that_the_user_has_changed(kernel, model, helpers):
    model.script(rate(2, 3), rate(3, 4), "Done.")
    kernel.ask("Go.", GENERAL)
    helpers.write_text(edited := HELPERS.replace("2", "3"))
    text = kernel.run("%agent undo").text
    assert "Not restored, because of changes made since: the file helpers.py." in text
    assert helpers.read_text() == edited


def test_asking_again_starts_from_the_old_file_and_a_failure_puts_the_edit_back(
    kernel, model, helpers
):
    kernel.run("import helpers\nfrom helpers import price")
    model.script(rate(2, 3), "Three.", rate(2, 5), "Five.", error(400, "No."))
    kernel.ask("Raise it.", GENERAL)
    for request, is_answered in (("More.", True), ("Yet more.", False)):
        kernel.cells[1].source = f"%%agent {GENERAL}\n{request}"
        assert kernel.run(kernel.cells[1]).ok == is_answered
        assert (kernel.value("price(1)"), helpers.read_text()[:8]) == ("5", "RATE = 5")
    kernel.run("%agent undo")
    assert (kernel.value("price(1)"), helpers.read_text()) == ("2", HELPERS)


def test_a_broken_edit_is_reported_and_the_model_can_undo_it(kernel, model, helpers):
    kernel.run("from helpers import price")
    undo = editor("undo", "helpers.py")
    model.script(rate(2, 3), rate(3, "("), undo, code("price(1)"), undo, undo, "Done.")
    kernel.ask("Go.", GENERAL)
    assert "could not be reloaded" in model.results()[1]
    assert "SyntaxError" in model.results()[1]
    assert (model.results()[3], helpers.read_text()) == ("3", HELPERS)
    assert "no edit to undo" in model.results()[5]


def test_a_call_that_cannot_be_done_says_why(kernel, model, helpers, tmp_path):
    failures = {
        "no such file": editor("replace", "nothing.py", old="a"),
        "names a folder": editor("create", "out/"),
        "Use edit_cell": editor("create", "a.ipynb", text="{}"),
        "from 0 to 5": editor("insert", "helpers.py", line=9),
        "ends before line 9": editor("view", "helpers.py", line=9),
        "Nothing was changed": editor("create", "helpers.py/a"),
    }
    model.script(*failures.values(), "Done.")
    kernel.ask("Go.", GENERAL)
    for words, result in zip(failures, model.results(), strict=True):
        assert words in result
    assert sorted(path.name for path in tmp_path.iterdir()) == ["helpers.py", "shop.py"]


def test_editing_what_a_cell_writes_is_warned_of(kernel, model, helpers):
    model.script(rate(2, 3), rate(3, 4), code("print('a', file=open('made.txt', 'w'))"))
    model.script(editor("insert", "made.txt", text="b"), "Done.")
    assert "made.txt: It was written during this run." in kernel.ask("Go.", GENERAL).text
    assert ["lose the edit" in text for text in model.results()] == [False, False, False, True]


def test_leaving_the_working_folder_is_asked_about(kernel, model, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "a.txt").write_text("private\n")
    (tmp_path / "link").symlink_to(outside)
    model.script(
        editor("view", "link/a.txt"),
        editor("replace", "link/a.txt", old="guess", text=""),
        editor("create", outside / "b.txt", text="b"),
        editor("view", "link"),
        editor("view", outside / "a.txt"),
        editor("insert", "link/a.txt", text="first"),
        "Done.",
    )
    ran = kernel.execute(f"%%agent {GENERAL}\nGo.", typed=["n", "n", "n", "k", "n"])
    assert ["refused" in text for text in model.results()] == [True] * 3 + [False] * 2 + [True]
    assert f"would read {outside}/a.txt, outside the working folder" in asked(ran)[0]
    assert "+first\n private" in asked(ran)[-1]
    assert [path.read_text() for path in outside.iterdir()] == ["private\n"]


def test_rules_hidden_files_and_overwriting_are_asked_about(kernel, model, tmp_path):
    for name in ("mine.txt", "fixed.txt", ".env"):
        (tmp_path / name).write_text("A=hunter2\n")
    kernel.run("%config JupyterAgent.rules = 'deny overwrite:fixed.txt'")
    model.script(
        editor("insert", "fixed.txt", text="b"),
        editor("create", "mine.txt", text="b"),
        editor("create", ".git/hooks/pre-commit", text="b"),
        editor("view", ".env"),
        editor("insert", ".env", text="B=1"),
        "Done.",
    )
    ran = kernel.execute(f"%%agent {GENERAL}\nGo.", typed=["n", "n", "n", "y"])
    assert "rules forbid" in model.results()[0]
    assert all("refused" in text for text in model.results()[1:4])
    assert (tmp_path / ".env").read_text() == "B=1\nA=hunter2\n"
    assert "hunter2" not in model.sent() + ran.text


def test_approve_all_asks_once_for_an_edit_and_its_reload(kernel, model, helpers):
    kernel.run("import helpers")
    model.script(editor("view", "helpers.py"), rate(2, 3), "Done.")
    assert len(asked(kernel.execute(f"%%agent {GENERAL} --approve all\nGo.", typed="y"))) == 1
    assert kernel.value("helpers.RATE") == "3"


def test_schema_shows_code_without_literals_and_no_data(kernel, model, helpers, tmp_path):
    helpers.write_text("def city():\n    return 'Bergen'  # Bergen\n")
    (tmp_path / "a.txt").write_text("Bergen\n")
    kernel.run("import helpers")
    model.script(editor("view", "helpers.py"), editor("view", "a.txt"))
    model.script(editor("insert", "a.txt", text="b"))
    model.script(editor("insert", "helpers.py", line=2, text="int(city())"), "Done.")
    kernel.ask("Go.", f"{GENERAL} --privacy schema")
    assert "def city():\n    return ..." in model.results()[0]
    assert "ValueError" in model.results()[3]
    assert "Bergen" not in model.sent()


@pytest.mark.heavy
def test_a_scripts_imported_names_are_reloaded(model, tmp_path):
    (tmp_path / "h.py").write_text("A = 1\n")
    lines = [
        "from h import A",
        "from jupyter_agent import GeneralAgent",
        "GeneralAgent().run('Go.')",
    ]
    (tmp_path / "s.py").write_text("\n".join([*lines, "print('A is', A)"]))
    edit = call("editor", action="replace", path="h.py", old="1", text="22")
    model.script(Reply(calls=(edit,)), "Done.")
    assert b"A is 22" in subprocess.check_output([sys.executable, "s.py"], cwd=tmp_path)


def test_it_works_through_the_text_protocol(kernel, model, tmp_path):
    kernel.execute("%config JupyterAgent.protocol = 'text'")
    given = '{"action": "create", "path": "notes.txt", "text": "Kept."}'
    model.script(f'<tool_call>{{"name": "editor", "arguments": {given}}}</tool_call>', "Done.")
    assert kernel.ask("Write it down.", "--mode general").ok
    assert "tools" not in model.requests[0]
    assert (tmp_path / "notes.txt").read_text().strip() == "Kept."
