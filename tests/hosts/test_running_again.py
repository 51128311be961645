"""Refresh and Ask again: no change is made twice, and the kernel stays what Run All would give."""

import random

import pytest

from support.kernel import Kernel, text_of, users_environment
from support.replies import code, error

pytestmark = pytest.mark.kernel

START = "import pandas as pd\ndf = pd.DataFrame({'x': [6000.0]})\nsame = df"
RAISE = "df['x'] *= 1.2\nprint(df.x.sum())"
STOP = "__import__('signal').raise_signal(2)"
FLAGS = ["--again", "--refresh"]


def redo(kernel, model, flag, *steps, prompt=0):
    cell = [c for c in kernel.cells if c.source.startswith("%%agent")][prompt]
    cell.source = cell.source.replace("%%agent", f"%%agent {flag}")
    model.script(*[code(*steps)] * bool(steps and flag == "--again"), "Done.")
    ran = kernel.run(cell)
    model.lines.clear()
    return ran


def run_all(kernel):
    for cell in list(kernel.cells):
        if cell.cell_type == "code":
            kernel.run(cell)


@pytest.fixture
def raised(kernel, model):
    kernel.run(START)
    model.script(code(RAISE), "Raised.")
    kernel.ask("Raise it.")
    return kernel


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize("between", [lambda kernel: None, run_all])
def test_a_change_is_made_once(raised, model, flag, between):
    for _ in range(2):
        between(raised)
        ran = redo(raised, model, flag, RAISE)
        assert ran.ok, ran.text
        assert "twice" not in ran.text
        assert text_of(raised.with_role("step")[0].outputs) == "7200.0\n"
        assert raised.value("(same.x.item(), same is df)") == "(7200.0, True)"


def test_a_change_to_settings_or_a_queue_is_made_once(kernel, model):
    kernel.run(
        "import configparser, queue\nc = configparser.ConfigParser()\nc['a'] = dict(b=1)\n"
        "q = queue.Queue()\nq.put(1); q.put(2)"
    )
    model.script(code("c.set('a', 'b', str(c.getint('a', 'b') * 2))\nhead = q.get()"), "Done.")
    kernel.ask("Go.")
    assert redo(kernel, model, "--refresh").ok
    assert kernel.value("(c.getint('a', 'b'), head)") == "(2, 1)"


@pytest.mark.parametrize("flag", FLAGS)
def test_a_change_by_an_imported_function_is_made_once(kernel, model, tmp_path, flag):
    (tmp_path / f"{flag[2:]}.py").write_text("def mark_up(frame): frame['x'] *= 1.2")
    kernel.run(f"{START}\nimport sys; sys.path.append({str(tmp_path)!r})\nimport {flag[2:]} as m")
    model.script(code("m.mark_up(df)"), "Raised.")
    kernel.ask("Raise it.")
    run_all(kernel)
    assert redo(kernel, model, flag, "m.mark_up(df)").ok
    assert kernel.value("df.x.item()") == "7200.0"


@pytest.mark.parametrize("flag", FLAGS)
def test_the_cells_below_get_to_make_their_changes_again(raised, model, flag):
    raised.run("df['x'] += 1")
    assert redo(raised, model, flag, RAISE).ok
    assert text_of(raised.with_role("step")[0].outputs) == "7200.0\n"
    assert raised.value("df.x.item()") == "7201.0"


def test_a_refresh_that_only_reads_runs_no_other_cell(kernel, model):
    kernel.run(f"{START}\nprint(loads := globals().get('loads', 0) + 1)")
    model.script(code("import pandas as pd\ntotal = df.x.sum()"), "Done.")
    kernel.ask("Sum it.")
    kernel.run("print(total)")
    assert redo(kernel, model, "--refresh").ok
    assert kernel.value("loads") == "1"


@pytest.mark.parametrize("flag", FLAGS)
def test_what_no_cell_can_make_again_stops_it_and_changes_nothing(raised, model, flag):
    raised.execute("df['typed'] = 1")
    before = [(cell.source, cell.get("outputs")) for cell in raised.cells[2:]]
    ran = redo(raised, model, flag, RAISE)
    assert "code that is in no cell has changed it too" in ran.text
    assert raised.value("df.iloc[0].tolist()") == "[7200.0, 1.0]"
    assert [(cell.source, cell.get("outputs")) for cell in raised.cells[2:]] == before


def test_a_refresh_in_a_fresh_kernel_makes_its_inputs_first(fresh_kernel, model):
    kernel = fresh_kernel
    kernel.run(f"%load_ext jupyter_agent\n{START}")
    kernel.run("unrelated = 1")
    model.script(code(RAISE), "Raised.")
    kernel.ask("Raise it.")
    kernel.restart()
    kernel.execute("%load_ext jupyter_agent")
    assert redo(kernel, model, "--refresh").ok
    assert text_of(kernel.with_role("step")[0].outputs) == "7200.0\n"
    assert (kernel.sources("answer"), kernel.value("'unrelated' in dir()")) == (["Done."], "False")


def test_a_refresh_whose_cell_fails_leaves_the_run_as_it_was(kernel, model):
    kernel.run("items, divisor = [], 2")
    model.script(code("items.append(divisor)\nprint(items)", "print(8 / divisor)"), "It is 4.")
    kernel.ask("Divide.")
    kernel.execute("divisor = 0")
    before = [(cell.source, cell.get("outputs")) for cell in kernel.cells[2:]]
    assert "nothing was refreshed. ZeroDivisionError" in redo(kernel, model, "--refresh").text
    assert [(cell.source, cell.get("outputs")) for cell in kernel.cells[2:]] == before
    assert kernel.value("items") == "[2]"


@pytest.mark.parametrize(
    ("flag", "script"),
    [
        ("--again", [code("df['x'] *= 5", STOP)]),
        ("--again", [error(401, "Bad key.")]),
        ("--again --data missing.csv", []),
        ("--refresh", [error(401, "Bad key.")]),
    ],
)
def test_a_flag_leaves_the_cell_on_every_way_out(raised, model, flag, script):
    model.script(*script)
    assert not redo(raised, model, flag).ok
    raised.cells[1].source = raised.cells[1].source.replace(" --data missing.csv", "")
    assert [cell.source for cell in raised.cells[1:]] == ["%%agent\nRaise it.", RAISE, "Raised."]
    assert raised.value("df.x.item()") == "7200.0"
    requests = len(model.requests)
    run_all(raised)
    assert len(model.requests) == requests


def test_undo_after_run_all_makes_the_variables_anew(raised):
    run_all(raised)
    assert "Not restored" not in raised.run("%agent undo").text
    assert raised.value("(df.x.item(), same is df)") == "(6000.0, True)"


def test_an_answer_with_no_step_is_refreshed_by_asking_anew(kernel, model):
    model.script("Hello.")
    kernel.ask("Hi.")
    assert redo(kernel, model, "--refresh").ok
    assert [cell.source for cell in kernel.cells] == ["%%agent\nHi.", "Done."]


def test_an_edited_step_stays_above_what_uses_it_and_below_what_it_needs(kernel, model):
    model.script(code("base = 10", "other = 1", "rate = base * 2"), "Done.")
    kernel.ask("Go.")
    kernel.cells[3].source = "rate = base * 3"
    kernel.run(kernel.cells[3])
    for _ in range(2):
        assert redo(kernel, model, "--again", "total = rate + 1").ok
        sources = [cell.source for cell in kernel.cells[1:]]
        assert sources == ["base = 10", "rate = base * 3", "total = rate + 1", "Done."]
        assert kernel.value("(total, 'other' in dir())") == "(31, False)"


VARIABLES = f"{START}\nitems = [1]\nbox = {{'items': items}}\nn = 1\ndef push(v): items.append(v)"
DEEDS = [
    *("df['x'] *= 2", "df = df.assign(x=df.x + {k})", "same['c{k}'] = len(items)", "push({k})"),
    *("box['items'].reverse()", "items = items + [n]", "n += {k}", "new{k} = df.x.sum() + n"),
    "print(items, n)",
]
STATE = (
    "df.to_dict(), same.to_dict(), same is df, items, box, box['items'] is items, n, "
    "sorted((k, v) for k, v in globals().items() if k.startswith('new'))"
)


@pytest.fixture(scope="module")
def other_kernel(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("other"), users_environment())
    yield kernel
    kernel.close()


@pytest.mark.parametrize("seed", range(8))
def test_after_any_mix_a_fresh_run_all_gives_the_kernels_state(kernel, other_kernel, model, seed):
    dice, done = random.Random(seed), []

    def steps():
        return [dice.choice(DEEDS).format(k=dice.randrange(99)) for _ in range(dice.randint(1, 2))]

    kernel.run(VARIABLES)
    for action in ["ask", *dice.choices(["ask", *FLAGS * 2, "stop", "undo", "all"], k=9)]:
        prompt = dice.randrange(max(sum(c.source.startswith("%%") for c in kernel.cells), 1))
        if action == "ask":
            model.script(code(*steps()), "Done.")
            ran = kernel.ask("Go.")
        elif action == "stop":
            ran = redo(kernel, model, "--again", *steps(), STOP, prompt=prompt)
        elif action == "all":
            run_all(kernel)
        elif action == "undo":
            ran = kernel.run("%agent undo")
            kernel.cells.pop()
        else:
            ran = redo(kernel, model, action, *steps(), prompt=prompt)
            assert ran.ok, ran.text
        done.append((action, prompt, ran.text, kernel.sources("step")))
        other_kernel.execute("%reset -f", counted=False)
        for cell in kernel.cells:
            if cell.source.startswith("%%agent"):
                assert "skip-execution" in cell.metadata.tags, done
            elif cell.cell_type == "code":
                assert other_kernel.execute(cell.source).ok, done
        now = kernel.execute(f"print({STATE})", counted=False).text
        assert now == other_kernel.execute(f"print({STATE})").text, "\n".join(map(str, done))
