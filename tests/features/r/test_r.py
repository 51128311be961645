"""The general agent's R tool, with real R in a real kernel."""

import subprocess
import sys
from contextlib import closing

import pytest

from support.exports import exported
from support.kernel import Kernel, users_environment
from support.replies import Reply, call, code

pytestmark = pytest.mark.heavy

GENERAL = "--mode general"
CARS = "import pandas as pd\ncars = pd.DataFrame({'wt': [1, 2, 3, 4], 'mpg': [30, 26, 21, 19]})"
STARTED = "file.create('started')\n"


def r(source, **more):
    return Reply(calls=(call("r", code=source, **more),))


@pytest.fixture
def kernel(kernel):
    kernel.execute(
        "import sys\nif 'rpy2.robjects' in sys.modules:\n"
        "    sys.modules['rpy2.robjects'].r('rm(list = ls(all.names = TRUE))')\ndel sys",
        counted=False,
    )
    return kernel


def ask(kernel, model, *replies, flags="", **options):
    model.script(*replies, "Done.")
    ran = kernel.ask("Use R.", f"{GENERAL} {flags}", **options)
    model.lines.clear()
    return ran


def in_r(kernel, expression):
    return kernel.value(f"list(__import__('rpy2.robjects').robjects.r({expression!r}))")


def test_a_model_is_fitted_drawn_pruned_and_verified(fresh_kernel, model, tmp_path):
    kernel = fresh_kernel
    (saved := tmp_path / "fit.csv").write_text("mine")
    for source in ("%load_ext jupyter_agent", CARS, "unused = 1"):
        kernel.run(source)
    model.script(
        r("fit <- lm(mpg ~ wt, cars)", inputs=["cars"]),
        r("str(cars)"),
        r("plot(mpg ~ wt, cars)\nabline(fit)"),
        r(
            "terms <- data.frame(value = coef(fit))\nwrite.csv(terms, 'fit.csv')\n"
            f"saveRDS(fit, '{tmp_path}/fit.rds')",
            outputs=["terms"],
        ),
        code("print(round(terms.value['wt'], 1))"),
        "The slope is -3.8.",
    )
    kernel.ask("Fit it in R.", f"{GENERAL} --approve none")
    assert kernel.sources("step")[:2] == [
        "%reload_ext rpy2.ipython",
        "%%R -i cars\nfit <- lm(mpg ~ wt, cars)",
    ]
    assert "4 obs. of  2 variables" in model.results()[1]
    assert "image/png" in kernel.with_role("step")[3].outputs[0].data
    assert model.results()[-1] == "-3.8"

    saved.write_text("mine")
    (tmp_path / "fit.rds").unlink()
    report, output = exported(tmp_path, kernel.cells, prune=True, verify=True)
    assert (report.ok, report.verified, report.fell_back) == (True, True, False), report
    kept = output.read_text()
    assert ("abline" in kept, "str(cars)" in kept, "unused" in kept) == (True, False, False)
    assert (saved.read_text(), (tmp_path / "fit.rds").exists()) == ("mine", False)

    _, script = exported(tmp_path, None, "out.py")
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path).endswith(b"-3.8\n")


def test_awkward_columns_keep_their_values_both_ways(kernel, model):
    kernel.run(
        "import datetime, decimal, pandas as pd, polars as pl\n"
        "df = pd.DataFrame({'big': [2**40, 1], 'id': [2**60 + 1, 1], 'text': ['é', None],\n"
        "  'n': pd.array([1, None]), 'b': pd.array([True, None]),\n"
        "  7: [decimal.Decimal('1.5')] * 2, \"it's\": [datetime.date(2020, 1, 2), None],\n"
        "  'a': pd.array([1, None], 'int64[pyarrow]')})\n"
        "other = pl.DataFrame({'x': [1, 2]})"
    )
    body = (
        "cat(sum(df$big, other$x) - 2^40, df$id[1], df$text[1], format(df[[7]]), df[[6]], df$a)\n"
        "out <- data.frame(n = df$n, b = df$b, day = as.Date(c('2020-01-02', NA)))\nns <- df$n"
    )
    ask(kernel, model, r(body, inputs=["df", "other"], outputs=["out", "ns"]))
    assert model.results()[0].startswith(f"4 {2**60 + 1} é 2020-01-02 NA 1.5 1.5 1 NaN\n")
    assert kernel.value("out.iloc[0].map(str).tolist()") == "['1', 'True', '2020-01-02 00:00:00']"
    assert kernel.value("out.iloc[1].isna().tolist()") == "[True, True, True]"
    assert kernel.value("ns.tolist()") == "[1.0, nan]"


def test_a_failed_step_is_rolled_back_and_a_run_is_undone(kernel, model):
    state = "c(ls(), x, getOption('digits'), 'package:splines' %in% search())"
    failing = "library(splines); options(digits = 3); x[1] <- 9; y <- 1; stop('Too few rows')"
    ask(kernel, model, r("x <- c(1, 2)"), r(failing), r("x <- ("))
    assert model.results()[1].count("Too few rows") == 1
    assert model.results()[1].endswith("The step was rolled back.")
    assert "2:0: unexpected end of input" in model.results()[2]
    assert in_r(kernel, state) == "['x', '1', '2', '7', 'FALSE']"

    ask(kernel, model, r("library(splines); x <- 5; z <- data.frame(x)", outputs=["z"]))
    assert kernel.sources("step")[-1].startswith("%%R -o z\nsuppressMessages(library(splines)); x")
    assert "Restored: R's variables" in kernel.run("%agent undo").text
    assert in_r(kernel, state) == "['x', '1', '2', '7', 'FALSE']"
    assert kernel.value("'z' in globals()") == "False"

    kernel.run("%agent undo")
    ask(kernel, model, r("x <- 3"))
    assert kernel.sources("step") == ["%reload_ext rpy2.ipython", "%%R\nx <- 3"]
    kernel.run("%%R\nmine <- x")
    assert "changes made since: R's variables" in kernel.run("%agent undo").text
    assert in_r(kernel, "c(x, mine)") == "[3.0, 3.0]"


BUSY = ["repeat {}", "Sys.sleep(600)", "repeat try(cat(''))"]


@pytest.mark.parametrize("busy", [*BUSY, "repeat print(1)", "repeat system('sleep 600')"])
def test_a_timeout_ends_r_code_and_the_run_goes_on(kernel, model, busy):
    ask(kernel, model, r("1"))
    waits = code("import os\nos.read(os.pipe()[0], 1)")
    ask(kernel, model, r(busy), waits, r("1 + 1"), flags="--timeout 2 --approve none")
    first, second, third = model.results()[-3:]
    assert ("Timed out" in first, "Timed out" in second, third) == (True, True, "[1] 2")
    assert "KeyboardInterrupt" not in first
    assert kernel.value("__import__('psutil').Process().children()") == "[]"


@pytest.mark.parametrize("busy", BUSY)
def test_an_interrupt_stops_r_code_and_the_run(kernel, model, tmp_path, busy):
    when = (tmp_path / "started").exists, kernel.manager.interrupt_kernel
    ran = ask(kernel, model, r(f"x <- 1\n{STARTED}{busy}"), flags="--approve none", when=when)
    assert ("Stopped" in ran.text, len(model.requests)) == (True, 1)
    assert in_r(kernel, "sum(1:1e5 + 0)") == "[5000050000.0]"


@pytest.mark.parametrize("busy", ["repeat {}", "Sys.sleep(600)", "repeat system2('sleep', 600)"])
def test_stop_ends_r_code_and_its_programs(kernel, model, busy):
    kernel.execute(
        "import os, threading, time\n"
        "def stop(magics=get_ipython().magics_manager.registry['AgentMagics']):\n"
        "    while not os.path.exists('started'): time.sleep(0.01)\n"
        "    magics._conversation.agent.stop()\n"
        "threading.Thread(target=stop).start()"
    )
    ran = ask(kernel, model, r(STARTED + busy), flags="--approve none")
    assert ("Stopped" in ran.text, len(model.requests)) == (True, 1)
    assert kernel.value("__import__('psutil').Process().children()") == "[]"


def test_starting_r_leaves_the_kernels_signals_alone(fresh_kernel, model):
    handlers = "import signal\nprint([signal.getsignal(n) for n in range(1, 32)])\n"
    caught = "print([l for l in open('/proc/self/status') if l.startswith(('SigCgt', 'SigIgn'))])"
    fresh_kernel.run("%load_ext jupyter_agent")
    ask(fresh_kernel, model, code(handlers + caught), r("Sys.sleep(0.1)"), code(handlers + caught))
    before, _, after = model.results()
    assert before.split("\n")[1] == after.split("\n")[1]
    assert "default_int_handler" not in after


def test_quitting_or_asking_for_input_fails_only_the_step(kernel, model):
    ask(kernel, model, r("base::quit('no')"), r("readline('Name? ')"), r("6 * 7"))
    assert "can't quit R" in model.results()[0]
    assert model.results()[2] == "[1] 42"


def test_risky_code_is_asked_about_and_a_new_file_is_not(kernel, model, tmp_path):
    (dear := tmp_path / "dear.csv").write_text("mine")
    replies = r("unlink('dear.csv')"), r("write.csv(1, 'dear.csv')"), r("write.csv(1, 'new.csv')")
    ask(kernel, model, *replies)
    assert ["approval" in result for result in model.results()] == [True, True, False]
    assert (dear.read_text(), (tmp_path / "new.csv").exists()) == ("mine", True)
    assert "write the file new.csv" in kernel.run("%agent undo").text


def test_no_value_from_r_is_sent_under_schema_privacy(kernel, model):
    kernel.run(
        "import pandas as pd\ndf = pd.DataFrame({'city': ['Tromsø', 'Zwolle'], 'n': [4711, 2]})"
    )
    wide = "wide <- as.data.frame(as.list(setNames(df$n, df$city)))\nprint(wide)"
    replies = r(wide, inputs=["df"], outputs=["wide"]), r("stop(df$city[2])"), code("wide")
    ask(kernel, model, *replies, flags="--privacy schema")
    ask(kernel, model, flags="--privacy schema")
    sent = "\n".join(model.sent(index) for index in range(len(model.requests)))
    assert kernel.value("list(wide)") == "['Tromsø', 'Zwolle']"
    assert "columns[1]" in sent
    assert not [value for value in ("Tromsø", "Zwolle", "4711") if value in sent]


def test_it_works_through_the_text_protocol(kernel, model):
    kernel.run("%config JupyterAgent.protocol = 'text'")
    written = (
        '<tool_call>{"name": "r", "arguments": {"code": "%%R -o n\\n(n <- 6 * 7)"}}</tool_call>'
    )
    ask(kernel, model, written)
    assert "[1] 42" in model.sent()
    assert kernel.sources("step")[-1] == "%%R -o n\n(n <- 6 * 7)"


def test_bad_names_and_the_setting(kernel, model):
    ask(kernel, model, r("1", inputs=["nothing"]), r("1", outputs=["a\nunlink('x')"]))
    assert ["Nothing ran" in result for result in model.results()] == [True, True]
    kernel.run("%config JupyterAgent.r = False")
    ask(kernel, model, r("1"))
    assert "There is no tool 'r'" in model.results()[-1]
    assert not kernel.sources("step")


@pytest.mark.parametrize(
    ("setup", "advice"),
    [
        ("sys.modules['rpy2'] = None", "pip install '.[r]'"),
        ("os.environ['PATH'] = ''; os.environ.pop('R_HOME', None)", "R was not found"),
        ("os.environ['R_HOME'] = os.getcwd()", "build an rpy2 that fits"),
    ],
)
def test_a_missing_or_broken_r_says_how_to_fix_it(model, tmp_path, setup, advice):
    with closing(Kernel(tmp_path, users_environment())) as kernel:
        kernel.run(f"%load_ext jupyter_agent\nimport os, sys\n{setup}")
        ran = ask(kernel, model, r("1"), code("6 * 7"))
    assert advice in model.results()[0]
    assert advice in ran.text
    assert model.results()[1] == "42"


def test_a_saved_skill_fits_the_frame_that_is_named_and_keeps_the_users(fresh_kernel, model):
    kernel = fresh_kernel
    kernel.run("%load_ext jupyter_agent")
    kernel.run(CARS)
    fit = "fit <- lm(mpg ~ wt, cars)\nterms <- as.data.frame(coef(summary(fit)))\nclass(fit$terms)"
    ask(kernel, model, r(fit, inputs=["cars"], outputs=["terms"]))
    kernel.run("%agent skills save fit --project")
    kernel.run("%agent trust")
    kernel.run("trucks = cars.assign(mpg=[9, 7, 4, 1]); terms = 'mine'")
    model.script("Done.")
    kernel.ask("On trucks.", "--skill fit")
    assert kernel.value("(terms, round(float(terms_2.Estimate.wt), 3))") == "('mine', -2.7)"


def test_the_model_hears_that_r_keeps_an_edited_files_old_code(kernel, model, tmp_path):
    (tmp_path / "f.R").write_text("twice <- function(x) x * 3\n")
    edit = Reply(calls=(call("editor", action="replace", path="f.R", old="3", text="2"),))
    ask(kernel, model, r("source('f.R')"), edit)
    assert "source() it again" in model.results()[-1]
