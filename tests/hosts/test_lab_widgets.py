"""Charts and tables in JupyterLab, used with the mouse."""

import json
import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

from jupyter_agent.data.charts.recipe import KINDS

from support.replies import chart, code

TRAP = "<img src=//elsewhere.invalid/x onerror=alert(1)>"
SALES = f"""\
import pandas as pd
df = pd.DataFrame({{"date": pd.date_range("2024", periods=12, freq="MS").repeat(2)}})
df = df.assign(image=["North", {TRAP!r}] * 12, revenue=range(10, 250, 10), units=[1, 2, 4] * 8)"""


def watch_requests(open_notebook):
    urls = []
    open_notebook.context.on("request", lambda request: urls.append(request.url))
    return urls


def hosts(urls):
    return {urlsplit(url).hostname for url in urls if url.startswith("http")}


def drag(page, box, start, end):
    """Across the middle, between these shares of the width."""
    height = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + start * box["width"], height)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], height, steps=4)
    page.mouse.up()


def test_every_kind_after_run_all_in_both_themes_with_vega_loaded_once(open_notebook, model):
    urls = watch_requests(open_notebook)
    own = "import altair as alt\nalt.Chart(df).mark_point().encode(x='units', y='revenue')"
    page = open_notebook(SALES.replace(TRAP, "South"), "%%agent\nDraw.", own, new_tab=True)
    model.script(chart("df", "bar", x="units", y="revenue", color="image"), "Drawn.")
    page.run()
    page.run()
    charts = page.page.locator(".jp-agent-chart")
    expect(charts.locator("svg.marks")).to_have_count(2)
    expect(charts.get_by_label("Kind")).to_have_count(1)
    widget = charts.first
    for theme, background in (("Dark", "rgb(17, 17, 17)"), ("Light", "rgb(255, 255, 255)")):
        page.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(widget.locator("svg.marks")).to_have_css("background-color", background)
        for kind in [*KINDS[1:], KINDS[0]]:
            widget.locator("svg.marks").evaluate("svg => svg.classList.add('old')")
            widget.get_by_label("Kind").select_option(kind)
            expect(widget.locator("svg.marks:not(.old) .role-mark").first).to_be_attached()
            expect(widget.get_by_role("status")).to_be_hidden()
            page.photograph(f"{kind}-{theme}", widget)
    ours = [url for url in urls if "/jupyter-data-agent/" in url]
    assert len(ours) == len(set(ours))


def test_a_chart_fits_its_place_works_by_keyboard_and_notices_changed_data(open_notebook, model):
    shops = "df['shop'] = [f'Shop {n % 12}' for n in range(24)]\ndf.loc[23, 'revenue'] = None"
    page = open_notebook(f"{SALES.replace(TRAP, 'South')}\n{shops}", "%%agent\nDraw.")
    model.script(chart("df", "bar", x="shop", y="revenue", color="date", period="year"))
    model.script(code("df.plot(x='date', y='revenue', figsize=(6, 2));"), "Drawn.")
    page.run()
    tab, widget = page.page, page.page.locator(".jp-agent-chart")
    bars, svg = (
        widget.locator(".mark-rect.role-mark path[aria-roledescription=bar]"),
        widget.locator("svg.marks"),
    )
    expect(bars).to_have_count(12)
    for width in (900, 1280):
        tab.set_viewport_size({"width": width, "height": 900})
        page.wait(
            "(n => Math.abs(n.firstChild.clientWidth - n.clientWidth) < 3)"
            "(document.querySelector('.jp-agent-canvas'))"
        )
    widget.get_by_label("Colour").select_option("")
    expect(widget.get_by_label("Period")).to_have_count(0)
    widget.get_by_label("Top", exact=True).select_option("3")
    expect(bars).to_have_count(3)
    widget.get_by_label("Other", exact=True).select_option("show")
    expect(svg).to_contain_text("the rest are in “Other”")

    widget.get_by_text("Select by value").press("Enter")
    tab.keyboard.press("Tab")
    tab.keyboard.press("End")
    expect(widget).to_contain_text("17 of 24 rows selected")
    assert page.serious_findings() == []
    page.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(tab.locator("img.jp-needs-light-background")).to_have_css("filter", re.compile("invert"))
    assert page.serious_findings() == []
    page.command("jupyter-agent:open")
    expect(tab.locator("img.jp-agent-figure").first).to_have_css("filter", re.compile("invert"))
    page.photograph("chart-keyboard-Dark")
    page.command("apputils:change-theme", theme="JupyterLab Light")

    page.run(page.append("df['revenue'] *= 2"))
    before = page.sources()
    widget.get_by_role("button", name="Keep").press("Enter")
    expect(widget.get_by_role("status")).to_contain_text("df has changed")
    assert page.sources() == before

    page.run(page.append("df['shop'] = [f'Shop {n}' for n in range(24)]"))
    page.run(3)
    expect(widget.get_by_role("status")).to_contain_text("may no longer suit the data")
    expect(widget.get_by_label("Kind")).to_have_count(0)


def test_the_agents_table_pages_sorts_and_filters_and_the_users_is_as_before(open_notebook, model):
    urls = watch_requests(open_notebook)
    changes = "df.loc[0, 'units'] = None\ndf['date'] = df.date.dt.strftime('%d %b %Y')"
    page = open_notebook(f"{SALES}\n{changes}\ndf[:2]", "%%agent\nShow all.")
    model.script(code("df"), "That is all.")
    page.run()
    table = page.page.locator(".jp-agent-table")
    expect(table).to_have_count(1)
    expect(table.locator("thead")).to_contain_text("unitsfloat641 missing")
    expect(table.locator("tbody")).to_contain_text(TRAP)
    assert "revenue" in model.results()[0]
    table.get_by_role("button", name="Last").click()
    expect(table).to_contain_text("Rows 21–24 of 24")
    table.get_by_role("button", name="revenue").click(click_count=2)
    expect(table.locator("tbody tr").first).to_contain_text("240")
    table.get_by_role("button", name="Filter").click()
    table.get_by_label("Filter image").press_sequentially("north")
    table.get_by_label("Filter revenue").fill("<100")
    expect(table).to_contain_text("Rows 1–5 of 5, filtered from 24")
    table.get_by_label("Filter date").press_sequentially(">2024-03")
    expect(table).to_contain_text("Rows 1–2 of 2, filtered from 24")
    page.photograph("table")
    assert page.serious_findings() == []

    page.saved()
    page.reload()
    expect(table).to_contain_text("Rows 1–10 of 24")
    page.js("await panel.sessionContext.session.kernel.restart()")
    expect(page.page.locator("table.dataframe")).to_have_count(2)

    page.wait_idle()
    page.run(0)
    model.script(code("import polars\npolars.LazyFrame({'n': range(12)})"), "It is lazy.")
    page.run(page.append("%%agent\nShow a lazy frame."))
    table.get_by_role("button", name="Compute the first rows").click()
    expect(table.locator("tbody tr")).to_have_count(10)
    table.get_by_role("button", name="Next").click()
    expect(table).to_contain_text("Rows 11–12 of 12")
    assert hosts(urls) == {"127.0.0.1"}


def test_a_chart_is_explored_kept_and_reopened_as_a_picture(open_notebook, model, lab):
    urls = watch_requests(open_notebook)
    page = open_notebook(SALES, "%%agent\nShow me revenue by month.")
    model.script(chart("df", "line", x="date", y="revenue", color="image"), "It rises.")
    page.run()
    tab, widget = page.page, page.page.locator(".jp-agent-chart")
    points = widget.locator(".mark-symbol.role-mark path")
    expect(points).to_have_count(24)
    expect(widget).to_contain_text("North: Revenue rises")

    points.nth(1).hover()
    expect(tab.locator(".jp-agent-tip")).to_contain_text(f"Image{TRAP}Revenue20")
    page.photograph("chart-hover")

    before = points.first.get_attribute("transform")
    points.nth(12).hover()
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, -400)
    tab.keyboard.up("Control")
    expect(points.first).not_to_have_attribute("transform", before)
    widget.locator(".role-axis-grid").first.dblclick(force=True)
    expect(points.first).to_have_attribute("transform", before)

    drag(tab, widget.locator(".role-axis-grid").first.bounding_box(), 0.04, 0.3)
    widget.locator(".role-legend-label").get_by_text("North").click(force=True)
    expect(points.nth(1)).to_have_attribute("opacity", "0.08")
    expect(widget).to_contain_text("3 of 24 rows selected")
    page.photograph("chart-selected")
    widget.get_by_role("button", name="Selection to DataFrame").click()
    page.wait("panel.model.cells.get(5)?.executionCount")
    assert page.sources()[5].startswith("selection = df[")
    model.script(code("print(selection.revenue.tolist())"), "Three rows.")
    page.run(page.append("%%agent\nLook at the selection."))
    assert model.results()[-1].startswith("[30, 50, 70]")

    for name, start in (("PNG", b"\x89PNG"), ("SVG", b"<svg"), ("HTML", b"<!doctype html>")):
        with tab.expect_download() as download:
            widget.get_by_role("button", name=name, exact=True).click()
        assert download.value.path().read_bytes().startswith(start)
    download.value.save_as(lab.root / "chart.html")
    saved_page = open_notebook.context.new_page()
    saved_page.goto((lab.root / "chart.html").as_uri())
    saved_page.locator(".mark-symbol.role-mark path").nth(1).hover()
    expect(saved_page.locator("#vg-tooltip-element")).to_contain_text("onerror")
    saved_page.close()

    widget.get_by_label("Y", exact=True).select_option("date")
    expect(widget.get_by_role("status")).to_contain_text("holds no numbers")
    widget.get_by_label("Y", exact=True).select_option("units")
    expect(widget.locator(".role-title")).to_contain_text("Units over time by image")
    widget.get_by_label("Kind").select_option("stacked_bar")
    expect(widget.locator(".mark-rect.role-mark.marks path")).to_have_count(24)
    widget.get_by_role("button", name="Keep").click()
    page.wait("panel.model.cells.get(3).outputs.get(0)?.data['text/plain'].startsWith('Bar')")
    assert re.search(r'y=alt.Y\(\s*"units:Q"', page.sources()[3])
    expect(widget.get_by_label("Kind")).to_have_value("stacked_bar")
    expect(widget.get_by_role("button", name="Keep")).to_be_disabled()
    assert len(model.requests) == 4

    cells = page.saved()
    assert len(json.dumps(cells[3])) < 100_000
    lab.end_sessions()
    page.reload()
    picture = tab.get_by_role("img", name=re.compile("^Bar chart “Units over time by image”"))
    expect(picture).to_be_visible()
    expect(tab.get_by_text("model not found")).to_have_count(0)
    page.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(picture).to_have_css("filter", re.compile("invert"))
    page.photograph("chart-picture-Dark")
    page.command("apputils:change-theme", theme="JupyterLab Light")
    expect(picture).to_have_css("filter", "none")
    tab.route("**/extensions/jupyter-data-agent/**", lambda route: route.abort())
    page.reload()
    expect(picture).to_be_visible()
    assert hosts(urls) == {"127.0.0.1"}
