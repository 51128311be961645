"""In a big text file, every row counts as evidence."""

from pathlib import Path

import pytest

from jupyter_agent.data.files import cell, delimited, quick
from jupyter_agent.data.files.plan import plan_load

from support.loading import load


@pytest.fixture
def long_file(monkeypatch, tmp_path):
    """Writes 4,000 plain rows with another in the middle, and makes that count as a big file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(delimited, "HEAD_ROWS", 300)
    monkeypatch.setattr(quick, "QUICK_BYTES", 1000)

    def write(middle, end="", encoding="utf-8"):
        rows = [f"{n + 1},{n}.5,DE,town {n},2024-01-02,0{n % 9 + 1}/13/2024\n" for n in range(4000)]
        rows.insert(2000, middle and middle + "\n")
        Path("big.csv").write_text("id,x,land,town,day,us\n" + "".join(rows) + end, encoding)
        return "big.csv"

    return write


def quick_reading_stands(path):
    first = plan_load([path], (), quick=True)
    variables = {}
    try:
        exec(first.code, variables)
    except ValueError:
        return False
    return first.provisional and first.holds(variables)


@pytest.mark.parametrize("middle", ["", '9,,"DE","a, b",2024-01-02,', "9,NULL,,,,01/13/2024"])
def test_a_clean_big_file_is_read_only_once(long_file, middle):
    assert quick_reading_stands(long_file(middle))


@pytest.mark.parametrize(
    ("middle", "column", "value"),
    [
        ("007,1,DE,a,2024-01-02,01/13/2024", "id", "007"),
        ("12345678901234567,1,DE,a,2024-01-02,01/13/2024", "id", "12345678901234567"),
        ('9,"1,234.5",DE,a,2024-01-02,01/13/2024', "x", 1234.5),
        ("9,..,DE,a,2024-01-02,01/13/2024", "x", None),
        ("9,1,NA,a,2024-01-02,01/13/2024", "land", "NA"),
        ("9,1,DE,Köln,2024-01-02,01/13/2024", "town", "Köln"),
        ("9,1,DE,a,2024-01-02,13/01/2024", "us", "13/01/2024"),
        ("9,1,DE, a ,2024-01-02,01/13/2024", "town", "a"),
        ("12E3,1,DE,a,2024-01-02,01/13/2024", "id", "12E3"),
        ("9,1,DE", "town", None),
        ("9,99999,DE,Total,2024-01-02,01/13/2024", "town", "Total"),
        ("id,x,land,town,day,us", "id", 2001),
        (",,,,,", "id", 2001),
        ("9,1,DE,a,b,2024-01-02,01/13/2024", "id", 2001),
    ],
)
def test_one_row_deep_in_a_big_file_overrules_the_first_ones(long_file, middle, column, value):
    path = long_file(middle, encoding="cp1252")
    assert not quick_reading_stands(path)
    assert load(path).columns[column][2000] == value


def test_a_big_file_reads_as_a_small_one_does(long_file, monkeypatch):
    path, variables = long_file(""), {}
    small = load(path).frame
    monkeypatch.setattr(cell, "_BIG_BYTES", 1000)
    exec(plan_load([path], (), quick=True).code, variables)
    assert variables["df"].equals(small)
    assert small.day.dtype.kind == "M"


@pytest.mark.parametrize(("total", "rows"), [(8_000_000, 4000), (263, 4001)])
def test_a_big_files_total_is_checked_against_every_row(long_file, total, rows):
    lines = "".join(f"firm {n},{n}.5\n" for n in range(4000))
    Path("big.csv").write_text(f"firm,n\n{lines}Total,{total}\n")
    assert len(load("big.csv").frame) == rows


def test_subtotals_that_only_later_rows_have_are_left_out(long_file):
    group = "".join(f"shop {n},2\n" for n in range(1000))
    Path("big.csv").write_text(f"shop,n\n{group}Total North,2000\n{group}South total,2000\n")
    assert load("big.csv").frame.n.sum() == 4000


def test_the_footer_of_a_big_file_is_left_out(long_file):
    path = long_file("", end="Total,1,,,,\nSource: us,,,,,\n")
    assert not quick_reading_stands(path)
    loaded = load(path)
    assert len(loaded.frame) == 4000
    assert "line 4002 (total" in loaded.report
