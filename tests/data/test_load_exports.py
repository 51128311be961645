"""Exports whose data looks like something else, and whose extras look like data."""

from pathlib import Path

import pytest

from support.loading import load_text


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


TABLE = "name,n\nAl,1\nBo,2\nCy,6\n"
SAME_TABLE = {
    "tab after each row": "name,n\nAl,1\t\nBo,2\t\nCy,6\t\n",
    "quoted names over spaces": "'name' 'n'\nAl 1\nBo 2\nCy 6\n",
    "long preamble": "# Terms of use\n" * 400 + TABLE,
    "preamble with commas": "# ---\n" + "# Free to use, share, and adapt\n" * 150 + TABLE,
    "preamble as wide as the table": "# Free to use, with credit\n" * 150 + TABLE,
    "numbered footnotes": TABLE + '\nFootnotes:\n1,"Rounded."\n',
    "copyright": TABLE + "(C)opyright Office,\n",
    "names in a comment": "# name n\nAl 1\nBo 2\nCy 6\n",
    "sections": "Men\nname,n\nAl,1\nBo,2\n\nWomen\nname,n\nCy,6\n",
    "comment between rows": TABLE.replace("Bo", "# checked\nBo"),
    "statistics under a total": TABLE + "Total,9\nMean,3\nMax,6\n",
    "statistics with a true mean": TABLE + "Min,1\nMean,3\nStd. dev.,2.6\n",
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_table_is_found(text: str) -> None:
    assert load_text(text).columns == {"name": ["Al", "Bo", "Cy"], "n": [1, 2, 6]}


ALL_DATA = {
    "links": "url,title,n\nhttp://a.test,A,1\nhttp://b.test,B,2\nhttp://c.test,C,\n",
    "colours": "hex,name,n\n#f00,red,1\n#0f0,green,2\n#00f,blue,\n",
    "title with a colon": "film,by,year\nFog,Al,1979\nRain,Bo,1995\nSun: Part Two,Cy,\n",
    "unranked": "rank,name,team,time\n1,Al,X,9.1\n2,Bo,Y,9.4\n3,Cy,X,9.9\nDNF,Di,Y,\n",
    "first age": "age,n\nUnder 1,50\n1,60\n2,70\n3,80\n4,90\n",
    "the rest is half": "cause,n\nWind,50\nRain,30\nSnow,20\nAll other causes,100\n",
    "a table of statistics": "what,x\nN,40\nMissing,2\nMean,3.5\nMin,1\nMax,9\n",
    "starred names": "item,kind,n\nA,x,1\nB,x,2\n* C,y,3\nD,y,9\n",
}


@pytest.mark.parametrize("text", ALL_DATA.values(), ids=ALL_DATA)
def test_no_row_of_data_is_left_out(text: str) -> None:
    assert len(load_text(text).frame) == text.count("\n") - 1


def test_starred_subtotals_are_left_out() -> None:
    text = "site;item;n\n10;A;5\n10;B;6\n* 10;;11\n20;C;7\n20;D;8\n* 20;;15\n**;;26\n"
    assert load_text(text).columns["n"] == [5, 6, 7, 8]


def test_a_report_with_a_subtotal_for_every_row_loses_its_footer() -> None:
    groups = "".join(f",2024-01-1{n},Bill,{n},5\nTotal for {n},,,,5\n" for n in (1, 2, 3))
    loaded = load_text(f"who,day,kind,no,sum\n{groups}\nCash basis,,,,\n")
    assert loaded.columns["sum"] == [5, 5, 5]


@pytest.mark.parametrize("form", ["area,n\nNorway,61\n{}", "area,n\n{}Norway,61\n"])
def test_a_sum_under_a_name_of_its_own_is_kept_with_a_warning(form: str) -> None:
    loaded = load_text(form.format("North,10\nSouth,20\nEast,26\nWest,5\n"))
    assert len(loaded.frame) == 5
    assert "('Norway, 61'), which is the sum of the other rows" in loaded.report


def test_an_index_is_named_by_its_own_row() -> None:
    text = "Price,Low,High\nTicker,AB,AB\nDate,,\n2024-01-02,1,2\n2024-01-03,3,4\n2024-01-04,5,6\n"
    columns = load_text(text).columns
    assert (list(columns), columns["Low"]) == (["Date", "Low", "High"], [1, 3, 5])


@pytest.mark.parametrize(
    ("name", "cells", "said"),
    [
        ("sort code", ["20-11-04", "30-09-12"], ""),
        ("host", ["192.168.100.101", "172.217.164.110"], ""),
        ("phone", ["912 345 678", "913 111 222"], ""),
        ("icd9", ["001.0", "250.00"], "as text"),
        ("sum", ["1,200.00 CR", "5.00 DR"], "end in 'CR', 'DR'"),
        ("2020", ["5.4 b", "5.6", ": c"], "end in 'b', 'c'"),
    ],
)
def test_text_that_looks_like_figures_stays_text(name: str, cells: list[str], said: str) -> None:
    loaded = load_text(f"who\t{name}\n" + "".join(f"a{n}\t{c}\n" for n, c in enumerate(cells)))
    assert loaded.columns[name] == cells
    assert said in loaded.report


def test_doubts_about_marks_name_the_other_reading() -> None:
    assert "If 1,2 is a list" in load_text('picks,x\n"1,2",0.5\n"2,3",1.5\n').report
    assert "'no': read '.' as marking" in load_text("no;x\n1.1;0,5\n1.55;1,5\n").report
    assert "one scale" in load_text("name,x\nAl,5%\nBo,0.07\n").report
    assert "If 1.234 has decimals" in load_text("name;n\nAl;1.200\nBo;15\n").report


@pytest.mark.parametrize(
    "text",
    [
        "ticket,n\n" + "".join(f"{n + 100},1\n{n + 200},1\nPC {n},1\n" for n in range(30)),
        "t,a,b\n1,5,6\n2,,\n3,7,8\n4,7,9\n",
    ],
    ids=["tickets", "gap in a series"],
)
def test_an_ordinary_file_gets_no_note(text: str) -> None:
    assert load_text(text).report.endswith(" columns.")


def test_a_wide_table_gets_a_short_cell() -> None:
    numbers = ",".join(["1.5"] * 60) + "\n"
    bare = load_text(numbers * 3)
    assert list(bare.frame)[-1] == "column_60"
    twice = load_text(",".join(["a b", "c"] * 30) + "\n" + numbers * 3)
    assert list(twice.frame)[-2:] == ["a b.29", "c.29"]
    assert max(bare.code.count("\n"), twice.code.count("\n")) < 40


@pytest.mark.parametrize(
    "details", ["lat,lon,height,zone\n52.5,13.4,38,GMT\n\n", "source,lat,lon\nRadar,52.5,13.4\n"]
)
def test_a_stations_details_are_not_the_header(details: str) -> None:
    rows = "".join(f"{hour},3.5,0\n" for hour in range(12))
    loaded = load_text(f"{details}hour,heat,rain\n{rows}")
    assert (list(loaded.frame), len(loaded.frame)) == (["hour", "heat", "rain"], 12)


def test_a_narrow_series_under_wide_details_is_the_table() -> None:
    rows = "".join(f"{hour},3.5\n" for hour in range(12))
    loaded = load_text(f"lat,lon,height,shift,zone\n52.5,13.4,38,0,GMT\n\nhour,heat\n{rows}")
    assert (list(loaded.frame), len(loaded.frame)) == (["hour", "heat"], 12)


def test_ranges_are_names() -> None:
    loaded = load_text("area,<15,15-64,65+\nN,1,2,3\nS,4,5,6\n")
    assert list(loaded.frame) == ["area", "<15", "15-64", "65+"]


def test_months_with_a_point_are_dates() -> None:
    assert load_text("x;n\n01.2020;1\n10.2020;2\n").columns["x"] == ["2020-01-01", "2020-10-01"]
    assert load_text("x;n\n1.2020;1\n0.2020;2\n").columns["x"] == [1.202, 0.202]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('"a,b"\n"1,x"\n"2,y"\n', ".str.split(','"),
    ],
)
def test_doubts_about_splitting_are_named(text: str, said: str) -> None:
    assert said in load_text(text).report


def test_aligned_columns_keep_their_spaces_and_their_gaps() -> None:
    spaces = load_text("Name      City\nAl Smith  Oslo\nBo        New York\n")
    assert spaces.columns == {"Name": ["Al Smith", "Bo"], "City": ["Oslo", "New York"]}
    gaps = load_text("t  a  b\n1  1  2\n2     2\n3  1  2\n4  1\n")
    assert (gaps.columns["a"], gaps.columns["b"]) == ([1, None, 1, 1], [2, 2, 2, None])
