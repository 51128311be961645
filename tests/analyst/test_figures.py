"""Charts and figures in a real kernel: the cell, the file, and what the model gets."""

import base64
import io
import json
import subprocess
import sys
from contextlib import suppress

import nbformat
import pytest
from nbconvert import HTMLExporter
from PIL import Image

from jupyter_agent.data.figures import step_code
from jupyter_agent.data.figures.painter import Painter, PaintError

from support.replies import chart, code, error

SALES = """\
import pandas as pd
df = pd.DataFrame({"date": pd.date_range("2024", periods=8, freq="MS")})
df["revenue"] = range(10, 90, 10)"""
PLOT = "import matplotlib.pyplot as plt\nplt.figure(figsize=(20, 4))\nplt.plot([1, {}, 3]);"


def pictures(request):
    parts = [p for m in request["messages"] if isinstance(m["content"], list) for p in m["content"]]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


@pytest.mark.kernel
def test_a_chart_is_a_cell_with_a_picture_and_the_model_learns_what_it_shows(kernel, model):
    kernel.run(SALES)
    model.script(
        chart("df", "line", x="date", y="revnue"), chart("df", "line", x="date", y="revenue")
    )
    model.script(chart("df", "line", x="date", y="revenue", mark="trend"), "It rises.")
    assert "1 step" in kernel.ask("Show me revenue by month.").text
    wrong, first, _ = model.results()
    assert "The nearest: 'revenue'" in wrong
    assert "the fitted line goes from" in first
    assert "2024-08-01,80" in first
    (cell,) = kernel.with_role("step")
    assert "strokeDash" in cell.source
    assert kernel.value("[name for name in dir() if 'chart_data' in name]") == "['chart_data']"
    assert set(cell.outputs[0].data) == {"image/png", "text/html", "text/plain"}
    assert len(pictures(model.requests[-1])) == 2

    page, _ = HTMLExporter().from_notebook_node(nbformat.v4.new_notebook(cells=[cell]))
    assert 'alt="Line chart “Revenue over time”' in page
    assert "<li>Revenue rises from 2024-01 to 2024-08" in page
    assert "image/png" in kernel.run(cell).outputs[0].data


def test_an_expression_runs_once_in_a_cell_of_its_own(kernel, model):
    kernel.run(f"{SALES}\ncalls = []")
    data = "calls.append(1) or df[df.revenue > 50]"
    model.script(chart(data, "bar", x="day"), chart(data, "bar", x="date", y="revenue"))
    model.script(chart("df.nothing", "bar"), chart("x = 1", "bar"), "Done.")
    kernel.ask("Go.")
    assert [source.split("\n")[0] for source in kernel.sources("step")] == [
        f"prepared = {data}",
        "import altair as alt",
    ]
    assert kernel.value("(calls, len(chart_data))") == "([1], 3)"
    assert "AttributeError" in model.results()[2]
    assert "one Python expression" in model.results()[3]


@pytest.mark.parametrize(
    "written",
    [
        '<tool_call>{"name": "chart", "arguments": {"data": "df[:3]", "kind": "bar"}}</tool_call>',
        "```python\nfew = df[:3]\nchart(few, 'bar', x='date', y='revenue', color=None)\n```",
    ],
)
def test_the_text_protocol_can_draw(kernel, model, written):
    kernel.run(SALES + "\n%env JUPYTER_AGENT_PROTOCOL=text")
    model.script(written, "<solution>Drawn.</solution>")
    kernel.ask("Go.")
    assert "mark_bar" in kernel.sources("step")[1]
    assert kernel.value("chart_data.revenue.tolist()") == "[10, 20, 30]"


@pytest.mark.kernel
def test_the_users_own_displays(kernel):
    assert set(kernel.run(f"{SALES}\ndf").outputs[0].data) == {"text/html", "text/plain"}
    own = "alt.Chart(df).mark_bar().encode(x='date', y='sum(revenue)')"
    assert "image/png" in kernel.run(f"import altair as alt\n{own}").outputs[0].data
    chosen = kernel.run(f"with alt.renderers.enable('json'): display({own})")
    assert "application/json" in chosen.outputs[0].data
    assert "image/png" not in chosen.outputs[0].data


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            "df.set_index('date').plot(title='Sales', ylabel='Euros');",
            ["“Sales”", "y: Euros (10 to 80)", "Series: revenue"],
        ),
        (
            "import seaborn\nseaborn.barplot(x=['a', 'b'], y=[1.5, 2]);",
            ["(a, b)", "Bars: 1.5, 2"],
        ),
        (
            "import plotly.express as px\n"
            "px.line(df, 'date', 'revenue', title='Sales').show('plotly_mimetype')",
            ["“Sales”", "y: revenue", "y 10, 20"],
        ),
        (
            "import altair as alt\nalt.Chart(df).mark_area().encode(x='date', y='revenue')",
            ["Area chart", "x: date (2024-01-01 to 2024-08-01)"],
        ),
    ],
    ids=["pandas", "seaborn", "plotly", "altair"],
)
def test_any_librarys_figure_is_described(kernel, model, source, words):
    kernel.run(SALES)
    model.script(code(source), "Done.")
    kernel.ask("Go.")
    assert [word for word in words if word not in model.results()[0]] == [], model.results()[0]


def test_only_the_latest_few_figures_stay_and_they_are_small(kernel, model):
    model.script(*(code(PLOT.format(number)) for number in range(6)), "Done.")
    kernel.ask("Go.")
    assert [len(pictures(request)) for request in model.requests] == [0, 1, 2, 3, 4, 2, 3]
    assert pictures(model.requests[-1])[0].width == 768
    assert all("Line: 1, " in result for result in model.results())


def test_a_model_that_takes_no_images_still_has_the_description(kernel, model):
    model.script(
        code(PLOT.format(2)), error(400, "This model does not support image input."), "Ok."
    )
    assert kernel.ask("Go.").ok
    assert not pictures(model.requests[-1])
    assert "Line: 1, 2, 3" in model.results()[0]


def test_figures_can_be_kept_from_the_model(kernel, model):
    kernel.run("%env JUPYTER_AGENT_MAX_IMAGES=0")
    model.script(code(PLOT.format(2)), "Done.")
    kernel.ask("Go.")
    assert "base64" not in json.dumps(model.requests)


JAPANESE = "import pandas as pd\nsales = pd.Series([3, 5], ['東京', '大阪'])"
# A font of plain squares, so that the test needs none to be installed.
MAKE_FONT = """\
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
pen, font = TTGlyphPen(None), FontBuilder(1000, isTTF=True)
pen.moveTo((0, 0)); pen.lineTo((0, 800)); pen.lineTo((800, 800)); pen.closePath()
font.setupGlyphOrder([".notdef", "mark"])
font.setupCharacterMap(dict.fromkeys(map(ord, "東京大阪"), "mark"))
font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "mark": pen.glyph()})
font.setupHorizontalMetrics(dict.fromkeys([".notdef", "mark"], (1000, 0)))
font.setupHorizontalHeader(ascent=800, descent=-200)
font.setupNameTable({"familyName": "A Sans", "styleName": "Regular"})
font.setupOS2(); font.setupPost(); font.save("made.ttf")
font_manager.fontManager.addfont("made.ttf")"""


def test_a_font_is_chosen_for_cjk_labels_or_the_user_is_told_which_to_install(kernel, model):
    kernel.run(
        f"{JAPANESE}\nimport matplotlib as mpl, matplotlib.font_manager\n"
        "fonts = mpl.font_manager.fontManager.ttflist\nbefore = fonts[:], mpl.rcParams.copy()\n"
        "fonts[:] = [font for font in fonts if 'DejaVu' in font.name or 'Resort' in font.name]"
    )
    try:
        model.script(code("sales.plot.bar();"), "Drawn.")
        assert "fonts-noto-cjk" in kernel.ask("Go.").text
        assert kernel.run(MAKE_FONT).ok
        model.script(code("import seaborn\nseaborn.set_theme()\nsales.plot.barh();"), "Drawn.")
        kernel.ask("Again.")
        assert '["DejaVu Sans", "A Sans"]\nsales.plot' in kernel.sources("step")[-1]
        assert "Glyph" not in model.results()[-1]
    finally:
        kernel.run("fonts[:] = before[0]\nmpl.rcParams.update(before[1])")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from __future__ import annotations\n", "plt.title('中')"),
        (
            "%matplotlib inline\nsns.set_theme()\n",
            "plt.bar(['中'],\n [1])\nplt.style.use('default')",
        ),
    ],
)
def test_the_font_is_chosen_just_before_the_drawing(before, after, monkeypatch):
    monkeypatch.setattr(step_code, "_font_with", lambda characters: "A Sans")
    changed = step_code.with_font_choice(before + after, {})
    assert changed.startswith(f"{before}import matplotlib\n")
    assert changed.endswith(f'"A Sans"]\n{after}')
    on_one_line = "sns.set_theme(); plt.bar(['中'],\n [1])"
    assert step_code.with_font_choice(on_one_line, {}) == on_one_line


def test_the_slow_import_behind_altair_waits_until_it_is_needed():
    check = (
        "from jupyter_agent.base.patching import defer_slow_import\n"
        "defer_slow_import(); import sys, altair, jsonschema\n"
        "assert 'rfc3987_syntax.syntax_helpers' not in sys.modules\n"
        "conforms = jsonschema.FormatChecker().conforms\n"
        "assert conforms('http://a.b/ü', 'iri') and not conforms('a b', 'iri')\n"
        "from rfc3987_syntax import is_valid_syntax_iri"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_painter_outlives_bad_charts_and_its_own_death():
    painter = Painter()
    spec = {"data": {"values": [{"a": "\0"}]}, "mark": "bar", "encoding": {"x": {"field": "a"}}}
    assert painter.draw(spec).width > 20
    with pytest.raises(PaintError):
        painter.draw({"mark": "nonsense"})
    painter.start().kill()
    with suppress(PaintError):  # It may not be seen to be dead yet.
        painter.draw(spec)
    assert painter.draw(spec).width > 20
    painter.stop()


def test_a_chart_that_fails_as_it_is_displayed_is_a_failed_step(kernel, model):
    kernel.run(SALES)
    model.script(code("import altair as alt\nalt.Chart(df).mark_bar().encode(x='nope')"), "Sorry.")
    assert kernel.ask("Go.").ok
    assert "rolled back" in model.results()[0]
    assert not kernel.sources("step")
