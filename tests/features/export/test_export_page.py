"""The HTML and the PDF in a real browser that has no network, and JupyterLab's export menu."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import altair as alt
import pandas as pd
import plotly.graph_objects as go
import pytest
from playwright.sync_api import expect

from jupyter_agent.base.errors import AgentError
from jupyter_agent.base.metadata import KEY
from jupyter_agent.data.figures.painter import painter
from jupyter_agent.data.figures.vega import stored_spec
from jupyter_agent.features.export.outputs import PLOTLY_MIME

from support.charts import plan
from support.exports import a_run, exported, ran, shown

SALES = pd.DataFrame(
    {"city": ["Oslo", "</script><b>Lima"], "units": [3, 4], "unseen": ["hush"] * 2}
)
BARS = alt.Chart(SALES).mark_bar().encode(x="city", y="units", color="city")
RUN = "window.ran = 1"
UNRULY = (
    f"<script>{RUN}</script><img src=x onerror='{RUN}'><a href='javascript:{RUN}'>click</a>"
    "<img src='http://127.0.0.1:9/a.png'><iframe src='http://127.0.0.1:9/'></iframe>"
    "<meta http-equiv=refresh content='0;url=http://127.0.0.1:9/'><style>* {display: none}</style>"
)


@pytest.fixture
def view(browser, tmp_path, request):
    """Opens these cells' export. It may ask for nothing but itself, and must log no error."""
    context, asked, errors = browser.new_context(offline=True), [], []
    page = context.new_page()
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def open_export(cells):
        page.goto(exported(tmp_path, cells, "out.html")[1].as_uri())
        page.wait_for_selector("body.drawn")
        return page

    yield open_export
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
    context.close()
    assert ([url for url in asked if not url.startswith(("file:", "data:"))], errors) == ([], [])


def test_charts_respond_code_folds_and_a_number_leads_to_its_cell(view):
    ours = shown({"text/plain": "Bars"}, **{KEY: stored_spec(BARS.to_dict())})
    altairs = shown(BARS._repr_mimebundle_())
    figure = go.Figure(go.Bar(x=["a"], y=[12]))
    html = figure.to_html(full_html=False, include_plotlyjs="cdn")
    plotlys = [shown({PLOTLY_MIME: figure.to_plotly_json()}), shown({"text/html": html})]
    steps = [ran("total()", "7", id="total"), ran("draw()", "", ours, altairs, *plotlys)]
    answer = r"[7](#cell-id=total) units, at $5 or $6: $\frac{a}{b}$"
    page = view(a_run("How many?", *steps, answer=answer))

    bars = page.locator(".mark-rect.role-mark path")
    expect(bars).to_have_count(4)
    bars.first.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("Oslo")
    page.locator(".role-legend-symbol path").last.click(force=True)
    expect(page.locator('.mark-rect.role-mark path[opacity="0.08"]')).to_have_count(1)
    expect(page.locator(".js-plotly-plot .point")).to_have_count(2)
    page.locator(".js-plotly-plot .nsewdrag").first.hover()
    expect(page.locator(".hovertext")).to_contain_text("12")
    assert "hush" not in page.content()

    expect(page.locator(".answer")).to_contain_text("at $5 or $6")
    expect(page.locator(".answer mfrac")).to_be_visible()
    page.get_by_role("button", name="Hide all code").click()
    expect(page.get_by_text("total()")).to_be_hidden()
    page.get_by_role("link", name="7").click()
    expect(page.locator(":target .output")).to_have_text("7")
    page.locator(":target summary").click()
    expect(page.get_by_text("total()")).to_be_visible()


def test_a_charts_insights_are_exported_with_it_and_it_fills_the_page(view, tmp_path):
    planned = plan(SALES.assign(units=[1, 40]), "bar", x="city", y="units", agg="sum")
    spec, (insight,) = planned.chart().to_dict(), planned.insights
    picture = painter.draw(spec)
    data = {"text/html": picture.html("Bars", [insight.text]), "image/png": picture.png}
    cells = [ran("draw()", "", shown(data, **{KEY: stored_spec(spec)}))]
    page = view(cells)
    expect(page.locator(".output li")).to_have_text(insight.text)
    assert page.locator("svg.marks").bounding_box()["width"] > 800
    markdown = exported(tmp_path, None, "out.md")[1].read_text()
    assert "- \\</script>\\<b>Lima makes up 98% of the total units: 40 of 41." in markdown


def test_what_a_model_or_the_data_wrote_stays_inert(view):
    outputs = [shown({mime: UNRULY}) for mime in ("text/html", "text/markdown", "text/plain")]
    outputs.append(
        shown({"image/svg+xml": f"<svg xmlns='http://www.w3.org/2000/svg' onload='{RUN}'/>"})
    )
    answer = f"{UNRULY}\n\n![](http://127.0.0.1:9/b.png) "
    answer += "[more](javascript:window.ran=1) 9<sup>untraced</sup>"
    page = view(
        a_run(UNRULY, ran(f"# {UNRULY}", UNRULY), ran("x", UNRULY, *outputs), answer=answer)
    )
    for link in page.locator(".answer a").all():
        link.click()
    assert page.evaluate("window.ran") is None
    expect(page.locator("blockquote")).to_contain_text(UNRULY)
    expect(page.locator("sup")).to_be_visible()
    # Not thanks to the page's policy alone.
    assert (
        page.locator("main :is(script, iframe, meta, [onerror], [href^=javascript])").count() == 0
    )


@pytest.mark.usefixtures("browser")
def test_a_pdf_is_printed_or_the_missing_browser_is_named(tmp_path, monkeypatch):
    _, path = exported(tmp_path, [ran("chart", "", shown(BARS._repr_mimebundle_()))], "out.pdf")
    assert path.read_bytes().startswith(b"%PDF")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    with pytest.raises(AgentError, match="playwright install chromium"):
        exported(tmp_path, None, "other.pdf")
    assert not (tmp_path / "other.pdf").exists()


@pytest.mark.heavy
def test_listing_the_exporters_imports_none_of_the_work():
    code = (
        "import sys, jupyter_agent.features.export.exporters as e; e.PageExporter();"
        "print([m for m in sys.modules if m.startswith('jupyter_agent.')])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    packages = {"base", "safety", "safety.feature_hooks", "features", "features.export"}
    loaded = {name.removeprefix("jupyter_agent.") for name in ast.literal_eval(printed)}
    assert loaded - packages == {"features.export.exporters"}
