"""What the guard, pruning and privacy read from R cells. Nothing here needs R."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jupyter_agent.features  # noqa: F401  It registers the hooks.
from jupyter_agent.code.dataflow.graph import Graph
from jupyter_agent.code.dataflow.prune import prune
from jupyter_agent.safety.guard import Guard
from jupyter_agent.safety.privacy.lineage import lineage_of

from support.exports import ran


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("data.csv", "page1.png", ".env"):
        (tmp_path / name).touch()
    (tmp_path / "tidy.R").write_text("unlink('data.csv')\nsource('tidy.R')")


def asked_about(code, line=""):
    effects = Guard().foresee(f"%%R{line}\n{code}", {"name": "data.csv"})
    return [str(effect) for effect in effects if effect.kind != "create"]


@pytest.mark.parametrize(
    ("code", "effect"),
    [
        ("system('ls -l')", "run the program ls -l"),
        ("base::system2('rm', args)", "run the program rm …"),
        ("data.table::fread(cmd = made)", "run a program"),
        ("readLines(pipe('ls'))", "run the program ls"),
        ("install.packages('lme4')", "install or remove packages: install.packages(lme4)"),
        ("if (!require(a)) BiocManager::install(a)", "install or remove packages: install(…)"),
        ("unlink('data.csv')", "delete data.csv"),
        ("`unlink`(r'(data.csv)')", "delete data.csv"),
        ("file.remove('none.csv',\n  'data.csv')", "delete data.csv"),
        ("unlink('*.csv')", "delete files"),
        ("for (f in list.files()) file.remove(f)", "delete files"),
        ("f <- 'new.csv'\nfor (f in all) unlink(f)", "delete files"),
        ("sapply(files, unlink)", "delete files"),
        ("files %>% unlink", "delete files"),
        ("do.call('file.remove', files)", "delete files"),
        ("tidy <- function(f = 'new.csv') { unlink(f) }", "delete files"),
        ("eval(parse(text = \"unlink('data.csv')\"))", "delete data.csv"),
        ("source('tidy.R')", "delete data.csv"),
        ("file.rename('data.csv', 'new.csv')", "delete data.csv"),
        ("write.csv(df[, c('a', 'b')], 'data.csv', row.names = FALSE)", "overwrite data.csv"),
        ("write.csv(x = df, 'data.csv')", "overwrite data.csv"),
        ("df |>\n  head() |>\n  readr::write_csv('data.csv')", "overwrite data.csv"),
        ("to <- paste0('data', '.csv'); saveRDS(fit, file = to)", "overwrite data.csv"),
        ("to <- 'new.csv'\nif (a) to <- 'data.csv'\nsaveRDS(a, to)", "write to a file that may"),
        ("cat('#', file = file.path('.', 'data.csv'))", "overwrite data.csv"),
        ("out <- file('data.csv', 'w')", "overwrite data.csv"),
        ("png('page%d.png')", "write to a file that may exist"),
        ("ggsave(chosen)", "write to a file that may exist"),
        ("write.csv(df, '/srv/out.csv')", "write to /srv/out.csv, outside"),
        ("setwd('/srv'); write.csv(df, 'out.csv')", "write to /srv/out.csv, outside"),
        ("read.csv('https://host.invalid/a.csv')", "connect to host.invalid:443"),
        ("download.file(address, 'new.csv')", "connect to the network"),
        ("httr::GET(paste0('http://host.invalid/', page))", "connect to host.invalid:80"),
        ("readLines('.env')", "read the credentials in .env"),
        ("dbExecute(con, 'DROP TABLE t')", "change a database: dbExecute(DROP TABLE t)"),
    ],
)
def test_what_r_code_would_do_is_asked_about(code, effect):
    assert [found for found in asked_about(code) if found.startswith(effect)], asked_about(code)


@pytest.mark.parametrize(
    "code",
    [
        "df <- read.csv('data.csv')\nfit <- lm(y ~ system + url, df)\nsummary(fit)",
        "# unlink('data.csv')\ncat(\"system('ls')\\n\", sep = '')",
        "write.csv(df); write.table(df, ''); writeLines(text); sink(); cat(1, file = stderr())",
        "write.csv(df, 'new.csv'); unlink('new.csv')",
        "for (g in groups) write.csv(df, paste0('part_', g, '.csv'))",
        "scratch <- tempfile(); saveRDS(df, scratch); unlink(scratch); pdf(NULL)",
        "system.time(sapply(df, mean)); system.file('x'); capture.output(print(fit))",
        "out <- file('new.txt', 'w'); writeLines('a', out); close(out)",
        "df %>% group_by(system) %>% summarise(n = n()); table(df$system)",
    ],
)
def test_ordinary_r_code_is_not(code):
    assert asked_about(code) == []


def test_a_path_from_python_a_line_magic_and_rpy2_itself_are_followed():
    assert asked_about("unlink(path)", " -w 300 -i path=name") == ["delete data.csv"]
    for code in ("x = %R -n system('ls')", "import rpy2.robjects as o\no.r('system(\"ls\")')"):
        assert [str(one) for one in Guard().foresee(code, {})] == ["run the program ls"]


@pytest.mark.parametrize("module", ["agents", "export.exporting"])
def test_r_is_guarded_before_any_general_run_and_imported_only_for_an_r_cell(module):
    script = f"""
import sys, jupyter_agent.features.{module}
from jupyter_agent.safety.guard import Guard
assert not Guard().foresee("%matplotlib inline\\nprint(1)", {{}})
assert not [name for name in sys.modules if name.startswith("jupyter_agent.features.r.")]
assert Guard().foresee("%R unlink('data.csv')", {{}})
"""
    subprocess.run([sys.executable, "-c", script], check=True)


PIECES = [*"()[]{},;=\"'`#\\\n x%\0", "<-", "->", "::", "|>", "unlink", "file", "paste0", "r'("]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_nothing_that_follows_hides_a_call(rest):
    assert "run the program ls" in asked_about(f"system('ls');{rest}")


# Cells are separated by |. The last needs all the others but those that start with -.
@pytest.mark.parametrize(
    "case",
    [
        "df = 1 | -other = 2 | %%R -i df\nfit <- lm(df) | -%%R\nsummary(fit) | %%R\ncoef(fit)",
        "-out = 0 | %%R\nlibrary(MASS) | %%R -o out\nout <- f() | -%%R\nout <- 2 | out",
        "df = [] | df.append(1) | %R -i d=df | n = %R length(d) | n",
        "%%R\nset.seed(1) | %%R\nrnorm(1) | %%R\nx <- rnorm(1) | %Rpull x | x",
        "open('a.csv', 'w') | -open('b.csv', 'w') | %%R\nread.csv('a.csv')",
        "%%R\nwrite.csv(1, 'a.csv') | -x = 1 | open('a.csv').read()",
    ],
)
def test_pruning_follows_frames_files_and_rs_state(case):
    sources = ["%load_ext rpy2.ipython", *case.split(" | ")]
    cells = [ran(source.removeprefix("-")) for source in sources]
    kept = [cell.source for cell in prune(cells, [cells[-1].id])]
    assert kept == [source for source in sources if not source.startswith("-")]


def test_a_draw_without_a_seed_is_noticed():
    cells = [ran("%%R\nrnorm(1)"), ran("%%R\nset.seed(1); sample(3)")]
    graph = Graph(cells)
    assert [graph.traits(cell.id).unseeded for cell in cells] == [True, False]


@pytest.mark.parametrize(
    "source", ["%%R -i df -o a,wide\nwide <- t(df)", "wide = %R t(df)", "%Rpull wide"]
)
def test_labels_that_come_from_r_may_be_values(source):
    found = lineage_of(["wide = pd.read_csv('a.csv')", source, "copy = wide.head()"])
    assert {"wide", "copy"} <= found.reshaped
    assert "df" not in found.reshaped
