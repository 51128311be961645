"""Text files as people and programs write them. Each case gives the values, and what is said."""

import pytest

from support.loading import load_text


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


AB = {"name": ["Al", "Bo", "Cy"], "n": [1, 2, 4]}
ROWS = "Al,1\nBo,2\nCy,4\n"
TABLE = "name,n\n" + ROWS

SAME_TABLE = {
    "title": ("Staff\n\n" + TABLE, "line 1 (above the table: 'Staff')"),
    "title with a comma": ("Staff list, 2024\n" + TABLE, "line 1 (above"),
    "export details": ("Account,123\nOwner,Di\n\n" + TABLE, "lines 1-2 (above"),
    "comments": ("# made by x\n# on Monday\n" + TABLE, "lines 1-2 (above"),
    "sep line": ("sep=;\n" + TABLE.replace(",", ";"), "semicolons"),
    "tabs": (TABLE.replace(",", "\t"), "tabs"),
    "aligned": ("name   n\nAl     1\nBo     2\nCy     4\n", "spaces"),
    "markdown": ("| name | n |\n|---|---|\n| Al | 1 |\n| Bo | 2 |\n| Cy | 4 |\n", "a rule"),
    "old Mac": (("Staff,\n,\n" + TABLE).replace("\n", "\r"), "line 2 (empty)"),
    "padded": (" name , n \nAl ,1\n Bo, 2 \nCy,4\n", "spaces trimmed in 'name'"),
    "units": ("name,n\n,[kg]\n" + ROWS, "line 2 (under the header"),
    "no units": ("name,n\n,-\n" + ROWS, "line 2 (under the header"),
    "total": (TABLE + "Total,7\n", "line 5 (total: 'Total, 7')"),
    "total in capitals": (TABLE + "TOTAL:,7.0\n", "line 5 (total"),
    "wordy title": ("Staff by hours,Northern branch\n" + TABLE, "line 1 (above"),
    "title of single words": ("Report,2024\n" + TABLE, "line 1 (above"),
    "total first": ("name,n\nInsgesamt,7\n" + ROWS, "line 2 (total"),
    "total with no label": (TABLE + ",7\n", "line 5 (total"),
    "total and average": (TABLE + "All staff,7\nAverage,2.3333\n", "lines 5-6 (total"),
    "notes": (TABLE + "\nSource: us\n* rounded,\n", "lines 6-7 (notes: 'Source: us * rounded')"),
    "second table": (TABLE + "\ncity,size\nOslo,9\n", "lines 6-7 (another table"),
    "header again": ("name,n\nAl,1\nname,n\nBo,2\nCy,4\n", "line 3 (the header again"),
    "empty rows and columns": (",name,n,\n,Al,1,\n,,,\n,Bo,2,\n,Cy,4,\n,,,\n", "lines 3, 6"),
    "separator after each row": ("name,n\n" + ROWS.replace("\n", ",\n"), "3 rows"),
    "stray separator": ("name,n\nAl,1\nDi,Jr,3\nBo,2\nCy,4\n", "line 3 (more fields"),
    "title of two lines": ('"Staff\nlist"\n' + TABLE + "Total,7\n", "line 7 (total"),
}


@pytest.mark.parametrize(("text", "said"), SAME_TABLE.values(), ids=SAME_TABLE)
def test_what_surrounds_a_table_is_left_out_and_named(text, said):
    loaded = load_text(text)
    assert loaded.columns == AB
    assert said in loaded.report


def test_a_clean_file_gets_a_bare_cell():
    loaded = load_text(TABLE)
    assert loaded.code == 'import pandas as pd\n\ndf = pd.read_csv("data.csv")\ndf.head()'
    assert loaded.report == "Loaded data.csv as df: 3 rows, 2 columns."


# The cells of one column, the values that they mean, and what must be said of them.
COLUMNS = [
    (["1,5", "-20,25"], [1.5, -20.25], "decimal commas"),
    (["1.234,5", "7"], [1234.5, 7], "thousands marks"),
    (["1,234.5", "12,34,567"], [1234.5, 1234567], "thousands marks"),
    (["1\u202f234,5 €", "2\xa0000 €"], [1234.5, 2000], "€ taken off 'x'"),
    (["1'234.50", "3"], [1234.5, 3], "thousands marks"),
    (["$1,200.50", "($3.00)", " $ -   "], [1200.5, -3, None], "$ taken off"),
    (["12,5-", "−3", "4"], [-12.5, -3, 4], "decimal commas"),
    (["5%", "7.5 %"], [5, 7.5], "5% is 5"),
    (["1,234", "5"], [1234, 5], "'x': ambiguous numbers; read ',' as marking thousands"),
    (["1.234", "5.678"], [1.234, 5.678], "If 1.234 means 1234, use decimal=',', thousands='.'"),
    (["1", "..", " NA ", "#DIV/0!", "-"], [1, None, None, None, None], "as missing"),
    (["1", "-999", "2"], [1, -999, 2], "-999 was kept as a number"),
    (["007", "120"], ["007", "120"], "'x' as text"),
    (['="007"', '="120"'], ["007", "120"], "'x' as text"),
    (["12345678901234567", ""], ["12345678901234567", None], "'x' as text"),
    (["+4915112345678", "+4915112345679"], ["+4915112345678", "+4915112345679"], "as text"),
    (["007.50", "120.00"], [7.5, 120], ""),
    (["DE", "NA", ""], ["DE", "NA", None], "'NA' was kept as a value"),
    (["Oslo", "NA", "-"], ["Oslo", None, "-"], "'NA' as missing"),
    (["Mild", "None"], ["Mild", "None"], "'None' was kept as a value"),
    (["1", "2", "<5"], ["1", "2", "<5"], "stands '<5'"),
    (["$1", "€2"], ["$1", "€2"], "mixes '$', '€'"),
    (["1.5", "2,5"], ["1.5", "2,5"], "mixes decimal points and decimal commas"),
    (["5 kg", "7 kg"], ["5 kg", "7 kg"], "end in 'kg'"),
    (["01/02/2024", "13/02/2024"], ["2024-02-01", "2024-02-13"], "day first"),
    (["1/2/24 1:05 PM", "1/13/24 9:00 AM"], ["2024-01-02 13:05:00", "2024-01-13 09:00:00"], ""),
    (["01/02/2024", "03/04/2024"], ["2024-01-02", "2024-03-04"], "format='%d/%m/%Y' for day"),
    (["01/02/24", "01/03/24", "01/04/24"], ["2024-02-01", "2024-03-01", "2024-04-01"], "ambig"),
    (["24/01/15", "24/02/03", "24/02/28"], ["2015-01-24", "2003-02-24", "2028-02-24"], "%y/%m/%d"),
    (["31 Jan 2024", "n/a"], ["2024-01-31", None], "as dates"),
    (["13/01/2024", "01/13/2024"], ["13/01/2024", "01/13/2024"], "left as text"),
    (
        ["2024-01-01T10:00+01:00", "2024-07-01T10:00+02:00"],
        ["2024-01-01 09:00:00+00:00", "2024-07-01 08:00:00+00:00"],
        "UTC",
    ),
    (["12E3", "45E2", "1234"], ["12E3", "45E2", "1234"], "'x' as text"),
    (["1e3", "2.5E-2"], [1000, 0.025], ""),
    (["1.10", "1.1", "2.20"], ["1.10", "1.1", "2.20"], "read as versions"),
    (["1.50", "1.5", "3"], [1.5, 1.5, 3], ""),
    (["03/15/55", "11/30/85"], ["1955-03-15", "1985-11-30"], "years of two digits were read as"),
    (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"], ""),
]


@pytest.mark.parametrize(("cells", "values", "said"), COLUMNS, ids=lambda v: str(v)[:20])
def test_values(cells, values, said):
    rows = "".join(f"row {number}\t{cell}\n" for number, cell in enumerate(cells))
    loaded = load_text("name\tx\n" + rows)
    assert loaded.columns["x"] == values
    assert said in loaded.report


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("release", ["1.10", "1.11"], ["1.10", "1.11"]),
        ("sku", ["1E3", "7"], ["1E3", "7"]),
        ("ZIP code", ["90210", "10001"], ["90210", "10001"]),
        ("month", ["2023.01", "2023.10"], ["2023-01-01", "2023-10-01"]),
        ("born", ["03/15/35", "03/16/05"], ["1935-03-15", "2005-03-16"]),
        ("expires", ["03/15/55", "03/16/05"], ["2055-03-15", "2005-03-16"]),
    ],
)
def test_a_columns_name_can_say_what_its_figures_are(name, cells, values):
    assert load_text(f"who,{name}\na,{cells[0]}\nb,{cells[1]}\n").columns[name] == values


def test_one_columns_marks_do_no_harm_to_another():
    loaded = load_text("day;sum;version;rate\n31.01.2024;1.234,5;1.2.3;0,5\n01.02.2024;7;10.1;2\n")
    assert loaded.columns == {
        "day": ["2024-01-31", "2024-02-01"],
        "sum": [1234.5, 7],
        "version": ["1.2.3", "10.1"],
        "rate": [0.5, 2],
    }


def test_other_columns_settle_an_ambiguous_one():
    loaded = load_text("a|b|c|d\n1.234|0,5|01/02/2024|13/02/2024\n")
    assert (loaded.columns["a"], loaded.columns["c"]) == ([1234], ["2024-02-01"])


def test_namibia_is_a_country_while_na_among_numbers_is_missing():
    assert load_text("code,n\nNA,1\nDE,NA\n,3\n").columns == {
        "code": ["NA", "DE", None],
        "n": [1, None, 3],
    }


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *((name, ["Zoë", "東京"]) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
        ("cp1252", ["Zoë Müller", "Peña £", "25°C", "it’s"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp1254", ["İstanbul", "Şanlıurfa", "Muğla"]),
        ("cp932", ["東京都", "大阪府"]),
        ("cp850", ["Köln", "München", "Straße"]),
    ],
)
def test_encodings(encoding, words):
    loaded = load_text("name;n\n" + "".join(f"{word};1\n" for word in words), encoding)
    assert loaded.columns["name"] == words
    assert ("is a guess" in loaded.report) == encoding.startswith("cp")


EXPORTS = {
    "bank": (
        '"Konto:";"DE12 / Giro";\n"Stand:";"1.234,56 EUR";\n\n"Tag";"Text";"Konto";"Betrag";\n'
        '"30.01.2024";"TOTAL Tankstelle";"0012";"-1.200,00";\n"02.01.2024";"Lohn";"";"3,10";\n'
        '\n"Alter Kontostand";"100,00 EUR"\n',
        {
            "Tag": ["2024-01-30", "2024-01-02"],
            "Text": ["TOTAL Tankstelle", "Lohn"],
            "Konto": ["0012", None],
            "Betrag": [-1200, 3.1],
        },
    ),
    "stock list": (
        "Stock\n--------\n|Item|  Count|Posted    |\n--------\n|0012|1.200,5|15.01.2024|\n"
        "|0013|   20,0-|00.00.0000|\n|0014|    3,0|16.01.2024|\n--------\n|*   |1.183,5|  |\n",
        {
            "Item": ["0012", "0013", "0014"],
            "Count": [1200.5, -20, 3],
            "Posted": ["2024-01-15", None, "2024-01-16"],
        },
    ),
    "two tiers": (
        "Men;;;;\nArea;2020;;2021;\n;m;f;m;f\nNorth;10;11;12;13\nSouth;5;6;.;8\n____\n© Office\n",
        {
            "Area": ["North", "South"],
            "2020 m": [10, 5],
            "2020 f": [11, 6],
            "2021 m": [12, None],
            "2021 f": [13, 8],
        },
    ),
    "years as names": (
        'Sector,2000,2001\nWood,"2,666",900\nGlass,"1,000",7\n',
        {"Sector": ["Wood", "Glass"], "2000": [2666, 1000], "2001": [900, 7]},
    ),
    "survey": (
        'Start,Q1,Q2\nStart date,"Age, then?",Why?\n2024-01-01,34,"So\nit is"\n2024-01-02,5,No\n',
        {"Start": ["2024-01-01", "2024-01-02"], "Q1": [34, 5], "Q2": ["So\nit is", "No"]},
    ),
    "subtotals": (
        "Area,City,n\nN,A,1\nN,B,2\nN Total,,3\nS,C,4\nS Total,,4\nGrand Total,,7\n",
        {"Area": ["N", "N", "S"], "City": ["A", "B", "C"], "n": [1, 2, 4]},
    ),
    "no header": ("Al,1\nBo,2\n", {"column_1": ["Al", "Bo"], "column_2": [1, 2]}),
    "no header, no first figure": (
        "Al,n/a\nBo,2\nCy,3\n",
        {"column_1": ["Al", "Bo", "Cy"], "column_2": [None, 2, 3]},
    ),
    "details as wide as the table": (
        "Account,123,EUR\nHolder,Di,Rome\n\nwho,sum,fee\nAl,1,2\nBo,3,4\nCy,5,6\n",
        {"who": ["Al", "Bo", "Cy"], "sum": [1, 3, 5], "fee": [2, 4, 6]},
    ),
    "row names": ('"a","b"\n"x",1,2\n"y",3,4\n', {"row": ["x", "y"], "a": [1, 3], "b": [2, 4]}),
    "same names": ("a,a,\n1,2,3\n", {"a": [1], "a.1": [2], "Unnamed: 2": [3]}),
    "one column": ("value\n1,5\n2,25\n", {"value": [1.5, 2.25]}),
    "words only": ("name,city\nAl,Oslo\n", {"name": ["Al"], "city": ["Oslo"]}),
    "commas in every field": (
        "1,5;2,5\n3,5;4,5\n",
        {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]},
    ),
    "single quotes": ("a,b\n'x, y',2\n'z',3\n", {"a": ["x, y", "z"], "b": [2, 3]}),
    "backslashes": ('a,b\n"say \\"hi\\", ok",1\n', {"a": ['say "hi", ok'], "b": [1]}),
    "stray quote": ('a\tb\n"5 in\t1\nx\t2\ny"s\t3\n', {"a": ['"5 in', "x", 'y"s'], "b": [1, 2, 3]}),
}


@pytest.mark.parametrize(("text", "columns"), EXPORTS.values(), ids=EXPORTS)
def test_exports(text, columns):
    assert load_text(text).columns == columns


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("firm,land,n\nShell,UK,300\nBP,UK,200\nTotal,France,180\n", "marked 'Total' were kept"),
        ("year,sex,n\n1,M,1\n1,F,2\n1,Total,3\n2,M,3\n2,F,4\n2,Total,7\n", "'Total' were kept"),
        ("name,n\nAl,1\nBo,2\nAll Saints,3\n", ""),
        ("firm,n\nShell,381\nBP,241\nTotal,263\n", "marked 'Total' were kept"),
        ("firm,land,n\nShell,UK,381\nBP,UK,241\nTotal,,263\n", "marked 'Total' were kept"),
        ("state,age,n\nNC,young,2\nNC,total,9\nND,young,1\nND,total,7\n", "'total' were kept"),
        ("Ann,Paris\nBob,Rome\nCy,Oslo\n", "The header is in doubt"),
        ("name,n\nGood,1\nPoor,2\nAverage,9\n", ""),
        ("name,a,b\nAl,1,2\nBo,2,3\nCy,,\n", "Kept line 4"),
        ("name,a,b\nAl,absent,absent\nBo,1,2\nCy,3,4\n", "stands 'absent'"),
        ("name,a,b\nAl,1,2\nBo,1\nCy,3,4\n", "Too few fields in line 3"),
    ],
)
def test_rows_that_only_look_like_extras_are_kept(text, said):
    loaded = load_text(text)
    assert len(loaded.frame) == text.count("\n") - 1
    assert said in loaded.report


def test_many_empty_rows_are_dropped_without_a_list():
    loaded = load_text("name,n\n" + "Al,1\n,\n" * 30 + "Bo,2\nTotal,32\n")
    assert loaded.columns["n"] == [1] * 30 + [2]
    assert "skiprows" not in loaded.code


def test_text_from_the_file_stays_text_in_the_cell():
    name = "a\"); raise SystemExit('\\"
    quoted = name.replace('"', '""')
    text = f'"Title\rraise SystemExit"\n"{quoted}",{{x}}\n$1,007\n$2,008\n'
    loaded = load_text(text, name=f"{name}\n.csv")
    assert loaded.columns == {name: [1, 2], "{x}": ["007", "008"]}
