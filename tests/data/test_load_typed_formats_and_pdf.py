"""Statistics packages, partitions, maps and PDF."""

import sys
from pathlib import Path

import geopandas
import pandas as pd
import pyreadstat
import pytest
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from jupyter_agent.base.errors import UsageError

from support.loading import load


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_labels_take_the_place_of_codes_unless_only_some_have_one(write):
    frame = pd.DataFrame({"sex": [1, 2, None], "pay": [10, 99, 30]})
    codes = {"sex": {1: "male", 2: "female"}, "pay": {99: "refused"}}
    write(frame, "survey", column_labels={"pay": "Hourly pay"}, variable_value_labels=codes)
    loaded = load("survey")
    assert loaded.columns == {"sex": ["male", "female", None], "pay": [10, 99, 30]}
    assert loaded.frame.attrs["labels"]["pay"] == "Hourly pay"
    assert "'pay' is 'Hourly pay'" in loaded.report
    assert "is 'refused'" in loaded.report


def test_a_sas_transport_file():
    pyreadstat.write_xport(pd.DataFrame({"pay": [1.5]}), "a.xpt", column_labels=["Hourly pay"])
    loaded = load("a.xpt")
    assert (loaded.columns, "Hourly pay" in loaded.report) == ({"pay": [1.5]}, True)


@pytest.mark.parametrize("path", ["parts", "parts/*/*.parquet"])
@pytest.mark.parametrize("keys", [["a b", "c"], [2023, 2024], ["007", "120"], ["a", None]])
def test_a_partitions_key_is_a_column(path, keys):
    pd.DataFrame({"n": [1, 2], "g": keys}).to_parquet("parts", partition_cols=["g"])
    found = load(path).columns
    assert dict(zip(found["n"], found["g"], strict=True)) == {1: keys[0], 2: keys[1]}


def test_a_column_that_only_a_later_partition_has_is_kept():
    for year, columns in {2023: {"a": [1], "b": [2]}, 2024: {"a": [3], "b": [4], "c": [5]}}.items():
        Path(f"parts/year={year}").mkdir(parents=True)
        pd.DataFrame(columns).to_parquet(f"parts/year={year}/0.parquet")
    found = load("parts").columns
    assert (found["c"], found["year"]) == ([None, 5], [2023, 2024])


@pytest.mark.parametrize(("name", "crs"), [("a.geojson", "EPSG:4326"), ("a.gpkg", "EPSG:27700")])
def test_a_map_has_its_shapes_and_says_its_crs(name, crs):
    points = geopandas.points_from_xy([1, 2], [3, 4])
    geopandas.GeoDataFrame({"id": ["007", "008"]}, geometry=points, crs=crs).to_file(name)
    loaded = load(name)
    assert (loaded.columns["id"], list(loaded.frame.geometry.x)) == (["007", "008"], [1, 2])
    assert f"The CRS is {crs}" in loaded.report


def pdf(count, *, ruled, other=()):
    rows = [[f"New item {n}", f"{n:03}", f"{n * 1000:,}"] for n in range(1, count + 1)]
    rows = [["item", "code", "sum"], *rows, ["Total", "", f"{count * (count + 1) * 500:,}"]]
    grid = [("GRID", (0, 0), (-1, -1), 1, "black")] * ruled
    others = [Paragraph("Also"), Table(other, style=grid)] if other else []
    table = Table(rows[: None if ruled else -1], style=grid, repeatRows=1)
    SimpleDocTemplate("a.pdf").build([Paragraph("A report on sales"), table, *others])
    return "a.pdf"


@pytest.mark.parametrize("ruled", [True, False])
def test_a_table_in_a_pdf_runs_over_its_pages(ruled):
    loaded = load(pdf(45, ruled=ruled))
    assert loaded.columns["sum"] == [n * 1000 for n in range(1, 46)]
    assert (loaded.columns["item"][0], loaded.columns["code"][0]) == ("New item 1", "001")
    loaded = load(pdf(9, ruled=ruled))
    pdf(90, ruled=ruled)
    assert len(loaded.again().frame) == 90


def test_another_table_of_a_pdf_can_be_chosen():
    name = pdf(5, ruled=True, other=[["a", "b", "c"], ["x", "1", "2"]])
    assert "Others, for --sheet: '2: a b c'" in load(name).report
    assert load(name, "2").columns == {"a": ["x"], "b": [1], "c": [2]}


def test_a_missing_library_is_named_by_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pdfplumber", None)
    with pytest.raises(UsageError, match=r"pip install '.\[pdf\]'"):
        load(pdf(3, ruled=True))
