"""What a takeover says of its changes, and which changes count as making up data."""

import pytest
from nbformat.v4 import new_code_cell

from jupyter_agent.analyst.tools.made_up import makes_up_data
from jupyter_agent.hosts.headless.missing_files import MissingFiles
from jupyter_agent.notebook.differences import differences

READ = "df = pd.read_csv('sales.csv')"


@pytest.mark.parametrize(
    ("after", "said"),
    [
        ("# a = f()\n# b = g()", "Disabled cell 1: `a = f()`"),
        ("print('Skipped.')", "Disabled"),
        ("if False:\n    a = f()\n    b = g()", "Disabled"),
        ('"""\na = f()\nb = g()\n"""', "Disabled"),
        ("%%script false\na = f()\nb = g()", "Disabled"),
        ("a = f()\n# b = g()  # Gone.", "Changed cell 1: `a = f()`. It has 1 line disabled"),
        ("a = f()", "1 statement fewer"),
        ("a = f()\ntry:\n    b = g()\nexcept Exception:\n    pass", "now catches errors"),
        ("rate = 0.2\na = f()\nb = g()", "sets rate to a number that the model chose"),
    ],
)
def test_a_change_that_may_hide_a_failure_is_named(after, said):
    old, new = ([new_code_cell(source, id="one")] for source in ("a = f()\nb = g()", after))
    (difference,) = differences(old, new)
    assert said in str(difference)


def test_a_deleted_cells_secret_is_masked():
    (difference,) = differences([new_code_cell("password = 'hunter2!hunter2'")], [])
    assert "hunter2" not in f"{difference}{difference.diff}"


@pytest.mark.parametrize(
    ("before", "after", "is_made_up"),
    [
        (READ, "df = pd.DataFrame({'units': [1, 2]})", True),
        (READ, "data = {'city': ['Oslo', 'Lima']}\ndf = pd.DataFrame(data)", True),
        (READ, f"try:\n    {READ}\nexcept OSError:\n    df = np.random.rand(9)", True),
        (READ, "df = pd.read_csv(io.StringIO('a,b\\n1,2'))", True),
        ("df['fx'] = pd.read_csv('fx.csv').rate[0]", "df['fx'] = 1.17", True),
        (READ, "df = pd.read_csv('data/sales_2024.csv', sep=';')", False),
        (
            "df.append({'a': 1, 'b': 'x'})",
            "pd.concat([df, pd.DataFrame([{'a': 1, 'b': 'x'}])])",
            False,
        ),
        ("pd.DataFrame(rows)", "pd.DataFrame(rows, columns=['city', 'units'])", False),
        ("np.random.rand(9", "np.random.rand(9)", False),
    ],
)
def test_invented_data_is_told_from_a_fix(before, after, is_made_up):
    assert makes_up_data(before, after, known=before) is is_made_up


@pytest.mark.parametrize(
    ("source", "is_made_up"),
    [("clean.to_csv(path, index=False)", False), ("clean.to_csv(path)\nx.to_csv(other)", True)],
)
def test_a_file_that_the_notebook_writes_itself_is_not_made_up(tmp_path, source, is_made_up):
    cells = [new_code_cell(READ), new_code_cell("clean.to_csv(path)")]
    missing = MissingFiles(tmp_path, cells)
    (tmp_path / "sales.csv").touch()
    missing.after_cell({**cells[1], "source": source}, "", missing.present())
    assert bool(missing.made_up()) is is_made_up
