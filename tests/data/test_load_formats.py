"""Every format, several files at once, files too big for memory, and refusals."""

import bz2
import gzip
import json
import lzma
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import pytest
import zstandard

from jupyter_agent.base.errors import UsageError
from jupyter_agent.data.files import plan, sources, typed_formats
from jupyter_agent.data.files.plan import plan_load

from support.loading import load, load_text
from support.skills import SHARED

TABLES = SHARED / "tables"
EXPECTED = json.loads((TABLES / "expected.json").read_bytes()) if TABLES.exists() else {}
CSV, COLUMNS = b"id;n\n007;1,5\n008;2\n", {"id": ["007", "008"], "n": [1.5, 2]}
RECORDS = [{"id": "007", "n": 1.5}, {"id": "008", "n": 2}]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.skipif(not EXPECTED, reason="There is no ../shared/data; SHARED_DATA can name it.")
@pytest.mark.parametrize("name", EXPECTED)
def test_published_files(name):
    expected = EXPECTED[name]
    frame = load(TABLES / name, expected.get("sheet", "")).frame
    assert (len(frame), list(frame)) == (expected["rows"], expected["columns"])
    figures = {
        "sum": lambda column: pytest.approx(column.sum()),
        "date_max": lambda column: str(column.max().date()),
        "count_leading_zero": lambda column: column.str.startswith("0").sum(),
    }
    for figure in expected["figures"]:
        assert figures[figure["op"]](frame[figure["column"]]) == figure["value"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


def test_a_sheet_with_a_title_a_total_and_numbers_typed_as_text():
    rows = [
        ["Orders"],
        [],
        [None, "id", "day", 2024, "land"],
        [None, "007", datetime(2024, 1, 5), 1.234, "NA"],
        [None, "008", "31.01.2024", "1.000,5", " DE "],
        [],
        [None, 120, datetime(2024, 2, 1), "-", "FR"],
        [None, "Total", None, 1001.734],
    ]
    loaded = load(workbook(Notes=[["Read me"], ["first"]], Data=rows))
    assert loaded.columns == {
        "id": ["007", "008", "120"],
        "day": ["2024-01-05", "2024-01-31", "2024-02-01"],
        "2024": [1.234, 1000.5, None],
        "land": ["NA", "DE", "FR"],
    }
    assert "row 8 (total" in loaded.report
    assert "Others, for --sheet: 'Notes'" in loaded.report


def test_a_sheet_is_refused_for_json_that_is_one_table():
    Path("a.json").write_text(json.dumps(RECORDS))
    with pytest.raises(UsageError, match="one table, with no list to choose"):
        load("a.json", "orders")


def test_a_sheet_is_chosen_by_name_or_number():
    book = workbook(One=[["a"], [1]], Two=[["b"], [2]], Blank=[])
    assert load(book, "two").columns == load(book, "2").columns == {"b": [2]}
    with pytest.raises(UsageError, match=r"no sheet 'Tow'. Name one of: 'One', 'Two'"):
        load(book, "Tow")
    with pytest.raises(UsageError, match=r"'Blank' of book.xlsx is empty"):
        load(book, "Blank")


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
        json.dumps({"count": 2, "result": {"rows": RECORDS}}),
        json.dumps(COLUMNS),
        pd.DataFrame(RECORDS).to_json(),
        pd.DataFrame(RECORDS).to_json(orient="index"),
        pd.DataFrame(RECORDS).to_json(orient="split"),
        pd.DataFrame(RECORDS).to_json(orient="table", index=False),
        json.dumps([{"id": "007", "n": "1.5"}, {"id": "008", "n": 2}]),
    ],
)
def test_the_forms_of_json(text):
    assert load_text(text, name="export.txt").columns == COLUMNS


def test_nested_json_is_flattened_and_its_dates_are_read():
    records = [{"at": "2024-01-31", "user": {"id": 2**60 + 1}}, {"at": "n/a", "user": {"id": 1}}]
    assert load_text(json.dumps(records), "utf-16", "a.json").columns == {
        "at": ["2024-01-31", None],
        "user.id": [2**60 + 1, 1],
    }


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_columnar_files_are_known_by_their_content(kind):
    getattr(pd.DataFrame(RECORDS), f"to_{kind}")("data.bin")
    assert load("data.bin").columns == COLUMNS


def database(connect):
    with closing(connect("my shop #1.db")) as connection:
        connection.execute("CREATE TABLE few (a INTEGER)")
        connection.execute('CREATE TABLE "odd ""name""; --" (id TEXT, n DOUBLE)')
        connection.execute('INSERT INTO "odd ""name""; --" VALUES (\'007\', 1.5), (\'008\', 2)')
        connection.commit()
    return "my shop #1.db"


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_a_database_gives_a_table_and_a_connection_that_cannot_write(connect):
    loaded = load(database(connect))
    assert loaded.columns == COLUMNS
    assert "Others, for --sheet: 'few'" in loaded.report
    assert load("my shop #1.db", "few").columns == {"a": []}
    with pytest.raises(Exception, match=r"read-?only"):
        loaded.variables["my_shop_1_db"].execute("DROP TABLE few")


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.{}.gz", gzip.compress),
        ("a.{}.bz2", bz2.compress),
        ("a.{}.xz", lzma.compress),
        ("a.{}.zst", zstandard.compress),
        ("packed.{}", gzip.compress),
        ("unpacked.{}.gz", bytes),
    ],
)
def test_compressed_files(name, pack):
    for suffix, content in {"csv": CSV, "json": json.dumps(RECORDS).encode()}.items():
        Path(name.format(suffix)).write_bytes(pack(content))
        assert load(name.format(suffix)).columns == COLUMNS


def test_zip_archives():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("data/a.csv", CSV)
    assert load("a.zip").columns == COLUMNS
    with zipfile.ZipFile("a.zip", "a") as archive:
        archive.writestr("b.json", '[{"b": 1}]')
        archive.writestr("__MACOSX/._a.csv", b"\0" * 99)
    assert load("a.zip").columns == COLUMNS
    assert "Others, for --sheet: 'b.json'." in load("a.zip").report
    assert load("a.zip", "b.json").columns == {"b": [1]}


def test_like_files_become_one_frame_and_settle_each_others_doubts():
    Path("m1.csv").write_text("day,id\n01/02/2024,12\n")
    Path("m2.csv").write_text("March\nday;id\n13/03/2024;007\n\nSource: us\n")
    loaded = load("m*.csv")
    assert loaded.columns == {
        "day": ["2024-02-01", "2024-03-13"],
        "id": ["12", "007"],
        "file": ["m1.csv", "m2.csv"],
    }
    assert "m2.csv: Left out line 1" in loaded.report
    Path("m3.csv").write_text("other,things\n1,2\n")
    with pytest.raises(UsageError, match=r"m3.csv has columns unlike m1.csv"):
        load("m*.csv")


def test_variables_are_named_after_their_files_and_replace_nothing():
    names = ["2024 class.csv", "class.csv", "é 🐧.csv", "json.csv", "a [1].csv"]
    for name in names:
        Path(name).write_bytes(CSV)
    made = plan_load(names, {"class_df"}, quick=False).parts
    assert list(made) == ["df_2024_class", "class_df_2", "é", "json_df", "a_1"]


def bomb():
    return gzip.compress(b"1,2\n" * 2_000_000) * 40


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \r\n,,\n", "is empty"),
        (b"[]", "is empty"),
        (bytes(range(256)) * 9, "is binary"),
        (bytes(5000), "is binary"),
        (b"<!DOCTYPE html><p>Sign in", "is a web page"),
        (b'a,b\n1,"x"\n2,"y', "a quote in line 3 that is never closed"),
        (b'{"a": 1}\n{"a": }\n', "not valid JSON at line 2"),
        (gzip.compress(CSV)[:-12], "cut short"),
        (b"PAR1\x15 and no more", "cut short"),
        (lambda: b"x," * 5_100_000, "a line of more than 10 MB"),
        (bomb, "the limit is 200 times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(content, message):
    Path("data").write_bytes(content() if callable(content) else content)
    with pytest.raises(UsageError, match=message):
        load("data")


def test_what_fits_depends_on_the_free_memory():
    assert sources.fits(sources.free_bytes() / 2)
    assert not sources.fits(sources.free_bytes() * 2)


@pytest.fixture
def _no_memory(monkeypatch):
    for module in (plan, typed_formats):
        monkeypatch.setattr(module, "fits", lambda count: False)


@pytest.mark.usefixtures("_no_memory")
def test_a_text_file_too_big_for_memory_is_opened_lazily():
    rows = "007;1.234,5 €;31.01.2024;NA\n008;-;01.02.2024;DE\n" * 4000
    loaded = load_text(f'Title\n\nid;it\'s "x";day;land\n{rows};;;\nTotal;9;;\nSource: us\n')
    assert "is a lazy DuckDB relation" in loaded.report
    totals = 'count(*), sum("it\'s ""x"""), min(id), max(day), max(land)'
    assert loaded.frame.aggregate(totals).fetchall() == [
        (8000, 1234.5 * 4000, "007", datetime(2024, 2, 1), "NA")
    ]


@pytest.mark.usefixtures("_no_memory")
def test_other_files_too_big_for_memory():
    frame = pd.DataFrame(RECORDS)
    frame.to_parquet("a.parquet")
    frame.to_feather("a.feather")
    frame.to_json("a.jsonl", orient="records", lines=True)
    Path("a.csv.gz").write_bytes(gzip.compress(CSV))
    for name in ("a.parquet", "a.feather", "a.jsonl", "a.csv.gz", database(duckdb.connect)):
        assert load(name).frame.fetchall() == [("007", 1.5), ("008", 2)]
    with pytest.raises(UsageError, match=r"too big for the free memory. Save it as CSV"):
        load(workbook(One=[["a"], [1]]))
