"""What a sheet shows beyond its values, and the kinds of workbook."""

import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlwt

from support.loading import load


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(rows, merges=(), zeros=""):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    for cell in book.active[zeros] if zeros else ():
        cell.number_format = "00000"
    book.save("a.xlsx")
    return "a.xlsx"


ROWS = [["Sales"], ["area", "shop", "n"], ["N", "a", 10], [None, "b", 20], ["S", "c", 40]]


@pytest.mark.parametrize(("merges", "last"), [(["A5:A6"], "S"), ([], None)])
def test_merged_cells_fill_their_rows_and_empty_ones_stay_empty(merges, last):
    rows = [*ROWS, [None, "d", 50], ["Total", None, 120]]
    loaded = load(workbook(rows, ["A1:C1", "A3:A4", *merges]))
    assert loaded.columns["area"] == ["N", "N", "S", last]
    rows[-1:] = [["W", "e", 1], [None, "f", 2], ["Total", None, 123]]
    workbook(rows, ["A3:A4", "A7:A8", *merges])
    assert loaded.again().columns["area"] == ["N", "N", "S", last, "W", "W"]


@pytest.mark.parametrize("second", [["city", "size"], ["item", "n"]])
def test_tables_side_by_side_come_apart(second):
    rows = [["item", "n", None, *second], ["a", 1, None, "x", 5], ["b", 2, None, "y", 6]]
    loaded = load(workbook([*rows, [None, None, None, "z", 7]]))
    assert loaded.columns == {"item": ["a", "b"], "n": [1, 2]}
    assert loaded.variables["df_2"].to_dict("list") == {second[0]: [*"xyz"], second[1]: [5, 6, 7]}
    assert "they became df, df_2" in loaded.report


def test_an_empty_column_within_a_table_parts_nothing():
    rows = [["area", "men", None, "low", "high"], ["N", 1, None, 2, 3], ["S", 4, None, None, None]]
    assert list(load(workbook(rows)).frame) == ["area", "men", "low", "high"]


def test_zeros_that_a_format_adds_are_kept():
    loaded = load(workbook([["place", "n"], [2134, 1], [None, 2], [90210, 3]], zeros="A"))
    assert loaded.columns["place"] == ["02134", None, "90210"]


def test_an_old_workbook_has_its_merges_and_zeros():
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    sheet.write(0, 0, "area"), sheet.write(0, 1, "place"), sheet.write_merge(1, 2, 0, 0, "N")
    for row, place in enumerate([501, 90210], 1):
        sheet.write(row, 1, place, xlwt.easyxf(num_format_str="00000"))
    book.save("a.xls")
    assert load("a.xls").columns == {"area": ["N", "N"], "place": ["00501", "90210"]}


def test_ods():
    frame = pd.DataFrame({"area": ["N", "N", "S"], "shop": [*"abc"], "n": [1.5, 2, 3]})
    frame.set_index(["area", "shop"]).to_excel("a.ods", engine="odf")
    assert load("a.ods").columns == frame.to_dict("list")


def test_a_workbook_inside_a_zip():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(workbook(ROWS, ["A3:A4"]))
    assert load("a.zip").columns["area"] == load("a.zip", "Sheet").columns["area"] == [*"NNS"]
    assert load("a.zip", "a.xlsx").columns["n"] == [10, 20, 40]


def test_a_web_page_that_is_called_a_workbook():
    Path("a.xls").write_text(
        "<html><table><tr><td>Menu</table><table><thead><tr><th colspan=3>Umsätze"
        "<tr><th>area<th>id<th>n</thead><tr><td rowspan=2>Köln<td>007<td>1,5<tr><td>008<td>2,25"
        "<tr><td>NA<td>009<td>3<tr><td colspan=3>Source: us</table>"
    )
    Path("b.html").write_text("<table><tr><th>a<th>n<tr><td>x<td>1,200<sup>2</sup><tr><td>y<td>5")
    assert load("b.html").columns["n"] == ["1,200^2", "5"]
    loaded = load("a.xls")
    assert loaded.columns["area"][:2] == ["Köln", "Köln"]
    assert (loaded.columns["id"], loaded.columns["n"]) == (["007", "008", "009"], [1.5, 2.25, 3])
