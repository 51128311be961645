"""The cell works on next month's file, or says that the layout has changed."""

from pathlib import Path

import pytest

from support.loading import load, load_text


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


ROWS, MORE = "N,1\nS,2\nE,3\n", "N,1\nS,2\nE,3\nW,100\nX,\n"
DRESSES = {
    "total": "area,n\n{rows}Total,{sum}\n",
    "total on top": "area,n\nTotal,{sum}\n{rows}",
    "total with no label": "area,n\n{rows},{sum}\n",
    "title and notes": "Sales to {sum}\n\narea,n\n{rows}\nMade on {sum} May, at noon\n{notes}",
    "count of rows": "area,n\n{rows}\n({sum} rows)\n",
    "units": "area,n\n,[kg]\n{rows}",
    "another table": "area,n\n{rows}\ncity,size\n{rows}",
    "side by side": "area,n,,city,size\n{beside}",
}


def dressed(form, rows, total):
    beside = "".join(f"{row},,Oslo,5\n" for row in rows.split()) + ",,,Rome,6\n"
    return form.format(rows=rows, sum=total, notes="Rounded\n" * (total // 100), beside=beside)


@pytest.mark.parametrize("form", DRESSES.values(), ids=DRESSES)
def test_new_rows_are_read_and_nothing_else(form):
    loaded = load_text(dressed(form, ROWS, 6))
    assert loaded.columns == {"area": ["N", "S", "E"], "n": [1, 2, 3]}
    assert loaded.frame.n.dtype == "int64"
    assert "nrows" not in loaded.code
    Path("data.csv").write_text(dressed(form, MORE, 106))
    assert loaded.again().columns == {"area": [*"NSEWX"], "n": [1, 2, 3, 100, None]}


def test_a_new_group_loses_its_subtotal_and_a_firm_called_total_stays():
    text = "area,city,n\nN,A,1\nN,B,2\nN Total,,3\nS,C,4\nS Total,,4\n{}Grand Total,,7\n"
    loaded = load_text(text.format(""))
    Path("data.csv").write_text(text.format("W,D,5\nGas Total,E,6\nW Total,,11\n"))
    assert loaded.again().columns["n"] == [1, 2, 4, 5, 6]


BEFORE = f"Sales\narea,n\n{ROWS}Total,6\n"


@pytest.mark.parametrize(
    "after",
    [
        BEFORE.replace("Sales", "Sales\nIn euros"),
        BEFORE.replace("Sales\n", ""),
        BEFORE.replace("area,n", "area,returns"),
        BEFORE.replace("Total", "Sum"),
        BEFORE + "W,100\n",
        BEFORE.replace("Total", "Total,2\nTotal"),
    ],
)
def test_a_changed_layout_fails_plainly(after):
    loaded = load_text(BEFORE)
    Path("data.csv").write_text(after)
    with pytest.raises(AssertionError, match="The layout has changed"):
        loaded.again()


def test_names_that_the_cell_gives_are_checked_against_the_header():
    text = "area,{},,{},\n,m,f,m,f\nN,1,2,3,4\nS,5,6,7,8\n"
    loaded = load_text(text.format(2020, 2021))
    Path("data.csv").write_text(text.format(2021, 2022))
    with pytest.raises(AssertionError, match="The layout has changed"):
        loaded.again()


def test_a_pattern_takes_in_a_new_file():
    for name in ("m1.csv", "m2.csv"):
        Path(name).write_text(BEFORE)
    loaded = load("m*.csv")
    Path("m3.csv").write_text(BEFORE)
    assert loaded.again().columns["n"] == [1, 2, 3] * 3


FIXED = "Staff list\n\nNAME        CITY          AMOUNT\n{}Total" + " " * 21 + "149.75\n"
LINES = "Ann Lee     New York       12.50\nBob                       130.00\n"
LINES += "Cy Young    Los Angeles     7.25\n"


def test_fixed_widths():
    loaded = load_text(FIXED.format(LINES), name="a.txt")
    assert loaded.columns == {
        "NAME": ["Ann Lee", "Bob", "Cy Young"],
        "CITY": ["New York", None, "Los Angeles"],
        "AMOUNT": [12.5, 130, 7.25],
    }
    Path("a.txt").write_text(FIXED.format(LINES + "Di          Rome         1000.00\n"))
    assert loaded.again().columns["AMOUNT"][3] == 1000
    Path("a.txt").write_text(FIXED.format(LINES + "Di          Rome     10000000.00\n"))
    with pytest.raises(AssertionError, match="The layout has changed"):
        loaded.again()
