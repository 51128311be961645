"""Which new sources for a cell leave something out, and which only use Python's `...`."""

import pytest

from jupyter_agent.analyst.tools.placeholders import has_placeholders

LONG = "import pandas as pd\ndf = pd.read_csv('a.csv')\ndf = df.dropna()\nprint(df.shap)"
FUNCTION = "def area(r):\n    size = r * r\n    return 3.14 * size\naera(2)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("img[:, :, :, 0]", "img[..., 0]"),
        ("img[0, 0, 0]", "img[0, ...]"),
        ("img[0]", "img[...]"),
        ("out = 0", "out[...] = 0"),
        ("load()[a, b, 0]", "load()[\n    ...,\n    0,\n]"),
        ("img[(a, b, 0)]", "img[(..., 0)]"),
        ("index = (rows, columns, 0)", "index = (..., 0)"),
        ("index = (0, slice(None))", "index = (0, ...)"),
        ("%time img[:, 0", "%time img[..., 0]"),
        ("x: tuple[int, int]", "x: tuple[int, ...]"),
        ("f: Callable[[int], str]", "f: Callable[..., str]"),
        ("n: int = Field(0, gt=0)", "n: int = Field(..., gt=0)"),
        ("if key is missing: f()", "if key is ...: f()"),
        ("def f(x): g(x)", "def f(x=...): g(x)"),
        ("f(x)", "MISSING = ...\nf(x)"),
        ("def f():\n    pass", "def f():\n    ..."),
        ("f(x)", "class Shape(Protocol):\n    def area(self) -> float:\n        ...\nf(x)"),
        ("einsum('ij,j', a, b)", "einsum('...ij,...j', a, b)"),
        ("print('Wait')", "print('Wait, ...')  # This takes a while..."),
        ("...\nimg[..., 9]", "...\nimg[..., 0]"),
    ],
)
def test_a_real_ellipsis_is_accepted(before, after):
    assert not has_placeholders(before, after, is_code=True, values_hidden=False)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (LONG, "...\nprint(df.shape)"),
        (LONG, "import pandas as pd\n...\nprint(df.shape)"),
        (LONG, "# ... existing code ...\nprint(df.shape)"),
        (LONG, "import pandas as pd\n# The rest of the cell is the same\nprint(df.shape)"),
        (LONG, LONG.replace("'a.csv'", "...").replace("shap", "shape")),
        (FUNCTION, "def area(r):\n    ...\narea(2)"),
        (FUNCTION, "def area(r): ...\narea(2)"),
        ("limit = 500\nlimt", "limit = ...\nlimit"),
        ("xs = [1, 2, 3, 4]\nsun(xs)", "xs = [1, ..., 4]\nsum(xs)"),
        ("xs = (1, 2, 3, 4)\nsun(xs)", "xs = (1, 2, ...)\nsum(xs)"),
        ("d = {'a': 1, 'b': 2}\nd[a]", "d = {...}\nd['a']"),
        ("df[['a', 'b']].sun()", "df[[...]].sum()"),
        ("df[df.a > 5].sun()", "df[df.a > ...].sum()"),
        ("f(1, 2\ng(3)", "f(...)\ng(3)"),
        ("key = 'abc'\nkye", "key = '***'\nkey"),
    ],
)
def test_code_with_parts_left_out_is_refused(before, after):
    assert has_placeholders(before, after, is_code=True, values_hidden=False)


@pytest.mark.parametrize(
    ("before", "after", "is_refused"),
    [
        ("wide['Oslo'].sun()", "wide[...].sum()", True),
        ("img[..., 0].sun()", "img[..., ...].sum()", True),
        ("wide.Oslo.sun()", "wide._.sum()", True),
        ('df["a"].values[:, :, k]', "df['a'].values[..., k]", False),
    ],
)
def test_an_index_may_not_replace_a_hidden_value(before, after, is_refused):
    assert has_placeholders(before, after, is_code=True, values_hidden=True) is is_refused


def test_prose_may_have_dots():
    assert not has_placeholders("And so on", "And so ...", is_code=False, values_hidden=False)
