"""What a step can do in a real kernel, and what is left when it fails or is stopped."""

import threading
from contextlib import suppress

import psutil
import pytest

from support.kernel import text_of, wait_until
from support.replies import Reply, code

pytestmark = pytest.mark.kernel

# A sign that the step has begun, and one that a rollback can take back, as it can't a file.
FOREVER = "__import__('os').chdir('..')\n"


def starts_program(code):
    return "'sleep" in code or "!sleep" in code


def once_begun(kernel, tmp_path, code=""):
    process = psutil.Process(kernel.manager.provisioner.pid)
    # The kernel is shared, and an earlier test's program may not have been reaped yet.
    earlier = set(process.children(recursive=True))

    def has_begun():
        with suppress(psutil.NoSuchProcess):
            if starts_program(code):
                children = set(process.children(recursive=True)) - earlier
                return any(child.name() == "sleep" for child in children)
            return tmp_path.parent.samefile(process.cwd())

    return has_begun, kernel.manager.interrupt_kernel


def is_settled(kernel, blocking):
    """A program may have done anything, so a step that started one is kept, as a comment."""
    stays = starts_program(blocking)
    kept = [source for source in kernel.sources("step") if source.startswith("# This step")]
    return (len(kept), kernel.value("'partial' in dir()")) == (stays, "False")


def step(kernel, model, source):
    model.script(code(source), "Done.")
    ran = kernel.ask("Go.", "--approve none")
    assert ran.ok, ran.text
    assert [output.output_type for output in ran.outputs] == ["display_data"], "Output leaked."
    assert not ran.reply["payload"]
    return kernel.with_role("step")[-1]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("print('é🐧'); 6 * 7", "é🐧\n42\n"),
        ("6 * 7;", ""),
        ("import sys; print('careful', file=sys.stderr)", "careful\n"),
        ("%env GREETING=hello", "env: GREETING=hello\n"),
        ("!echo from the shell", "from the shell\r\n"),
        ("%%capture\nprint('hidden')", ""),
        ("import asyncio\nawait asyncio.sleep(0, 'awaited')", "'awaited'\n"),
        ("import ctypes; ctypes.CDLL(None).puts(b'from C');", "from C\n"),
        ("import os; os.system('echo from a child');", "from a child\n"),
        ("h = display('old', display_id=True); h.update('new')", "'new'\n"),
        ("from IPython.display import clear_output\nprint(1); clear_output(True); 2", "2\n"),
        ("print('\\ud800'.encode('utf-8', 'replace'))", "b'?'\n"),
    ],
)
def test_output_lands_in_the_steps_cell(kernel, model, source, shown):
    cell = step(kernel, model, source)
    assert cell.source == source
    assert text_of(cell.outputs) == shown


def test_rich_output_is_kept_for_the_user_and_described_to_the_model(kernel, model):
    source = (
        "import matplotlib.pyplot as plt, ipywidgets\n"
        "from IPython.display import HTML\n"
        "plt.plot([1, 2]); plt.show()\n"
        "display(HTML('<b>bold &amp; plain</b>'), ipywidgets.IntSlider())"
    )
    figure, html, widget = step(kernel, model, source).outputs
    assert "image/png" in figure.data
    assert "text/html" in html.data
    assert "application/vnd.jupyter.widget-view+json" in widget.data
    told = "[figure shown to the user] Figure. x: (0 to 1). y: (1 to 2).\n"
    told += "bold & plain\n[widget shown to the user]"
    assert model.results()[0].startswith(told)


def test_help_is_shown_in_the_cell_and_not_the_pager(kernel, model):
    assert "Return the number of items" in text_of(step(kernel, model, "len?").outputs)


def test_the_user_sees_all_that_the_model_sees_cut(kernel, model):
    cell = step(kernel, model, "for n in range(20_000): print(n)")
    assert text_of(cell.outputs).split() == [str(n) for n in range(20_000)]
    assert len(model.results()[0]) < 15_100
    assert "characters cut" in model.results()[0]


def test_steps_are_counted_like_cells(kernel, model):
    model.script(code("'a'", "'b'"), "Done.")
    kernel.ask("Go.")
    counts = [cell.execution_count for cell in kernel.cells[:3]]
    assert counts == [counts[0], counts[0] + 1, counts[0] + 2]
    after = kernel.execute(f"Out[{counts[1]}] + Out[{counts[2]}]")
    assert (after.text, after.reply["execution_count"]) == ("'ab'\n", counts[2] + 1)


def test_a_failed_step_is_settled_and_leaves_no_cell(kernel, model):
    kernel.run("kept, deleted = 1, 2")
    model.script(code("kept = 5; new = 6; del deleted; 1 / 0"), code("print(kept)"), "Done.")
    ran = kernel.ask("Go.")
    assert ran.ok
    assert kernel.sources("step") == ["print(kept)"]
    assert kernel.value("(kept, deleted, 'new' in dir())") == "(1, 2, False)"
    assert "ZeroDivisionError" in model.results()[0]
    assert "These names are gone: new." in model.results()[0]
    assert "<details>" in ran.outputs[0].data["text/html"]


@pytest.mark.parametrize(
    "source", ["exit()", "import sys; sys.exit(3)", "input('Well?')", "def (", "%nonsense"]
)
def test_a_step_cannot_end_or_block_the_kernel(kernel, model, source):
    model.script(code(source), "Done.")
    assert kernel.ask("Go.", typed="An answer.").ok
    assert "rolled back" in model.results()[0]
    assert kernel.value("1 + 1") == "2"


def test_a_broken_repr_does_not_fail_the_prompt(kernel, model):
    kernel.run("class Odd:\n    def _repr_html_(self): raise ValueError('no')")
    model.script(code("Odd()"), "Done.")
    assert kernel.ask("Go.").ok


@pytest.mark.parametrize("outside", ["", "open('log.txt', 'a').close()"])
def test_a_failed_steps_change_in_place_is_never_made_twice(kernel, model, outside):
    kernel.run("prices = [10]")
    model.script(code(f"prices[0] *= 2\n{outside}\n1 / 0"), code("prices[0] *= 2"), "Done.")
    kernel.ask("Go.")
    assert kernel.value("prices") == "[20]"
    *record, last = kernel.sources("step")
    assert (len(record), last) == (bool(outside), "prices[0] *= 2")
    assert all(line.startswith("#") for source in record for line in source.splitlines())


def test_a_stopped_step_that_wrote_a_file_is_kept_as_a_comment(kernel, model, tmp_path):
    model.script(code(f"dear = 1\nopen('out.txt', 'w').close()\n{FOREVER}while True: pass"))
    kernel.ask("Go.", when=once_begun(kernel, tmp_path))
    assert all(line.startswith("#") for line in kernel.sources("step")[0].splitlines())
    assert kernel.value("'dear' in dir()") == "False"


@pytest.mark.parametrize("choice", ["matplotlib.use('Agg')", "import styling"])
def test_figures_still_show_after_a_step_chose_a_backend_for_files(
    fresh_kernel, model, tmp_path, choice
):
    (tmp_path / "styling.py").write_text("import matplotlib\nmatplotlib.use('Agg')")
    fresh_kernel.run("%load_ext jupyter_agent")
    model.script(code(f"import matplotlib\n{choice}\nimport matplotlib.pyplot as plt"), "Done.")
    fresh_kernel.ask("Go.")
    assert "Agg" not in fresh_kernel.sources("step")[0]
    assert "image/png" in fresh_kernel.run("plt.plot([1, 2]);").outputs[-1].data


BLOCKING = [
    "while True: pass",
    "import time; time.sleep(600)",
    "!sleep 600",
    "import subprocess; subprocess.run(['sleep', '600'])",
    "import asyncio; await asyncio.sleep(600)",
    "import time\ntry: time.sleep(600)\nexcept BaseException: time.sleep(600)",
    "import os; os.system('sleep 600')",
]


# While os.system waits, only its program hears a kernel interrupt.
@pytest.mark.parametrize("blocking", BLOCKING[:-1])
def test_an_interrupt_ends_the_run_and_rolls_the_step_back(kernel, model, tmp_path, blocking):
    model.script(code("first = 1"), code(f"partial = 1\n{FOREVER}{blocking}", "never = 1"))
    ran = kernel.ask("Go.", "--approve none", when=once_begun(kernel, tmp_path, blocking))
    assert ran.outputs[-1].traceback == ["Stopped."]
    assert is_settled(kernel, blocking), kernel.sources("step")
    assert kernel.value("{'first', 'never'} & set(dir())") == "{'first'}"
    model.script("Still here.")
    assert kernel.ask("Are you there?").ok
    assert "Stopped by the user." in model.results()[1]


@pytest.mark.parametrize("blocking", BLOCKING)
def test_a_timeout_ends_the_step_and_the_model_is_told(kernel, model, blocking):
    model.script(code(f"partial = 1\n{blocking}"), "Too slow.")
    assert kernel.ask("Go.", "--timeout 1.5 --approve none").ok
    assert "Timed out after 1.5 s." in model.results()[0]
    assert is_settled(kernel, blocking), kernel.sources("step")


def test_an_interrupt_closes_the_models_stream(kernel, model):
    model.script(Reply("Let me see", hold=threading.Event()))
    ran = kernel.ask("Go.", when=(model.waiting.is_set, kernel.manager.interrupt_kernel))
    assert ran.outputs[-1].traceback == ["Stopped."]
    wait_until(model.hung_up.is_set)
    assert len(kernel.cells) == 1


def test_an_interrupt_that_does_not_wake_an_await_still_ends_it(kernel, model):
    source = (
        "import _thread, asyncio, threading\n"
        "threading.Timer(0.05, _thread.interrupt_main).start()\n"
        "await asyncio.sleep(600)"
    )
    model.script(code(source))
    assert kernel.ask("Go.").outputs[-1].traceback == ["Stopped."]


def test_a_step_that_is_stopped_while_logging_is_locked_blocks_no_thread(kernel, model):
    model.script(code("import logging\nlogging._lock.acquire()\nwhile True: pass"), "Too slow.")
    assert kernel.ask("Go.", "--timeout 0.5").ok
    kernel.run("import logging, concurrent.futures as f\npool = f.ThreadPoolExecutor()")
    assert kernel.value("pool.submit(logging.getLogger, 'free').result(30).name") == "'free'"
