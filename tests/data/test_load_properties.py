"""Whatever table is written, in whatever style, it is read back or the doubt is named."""

import csv
import io
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_agent.base.errors import UsageError

from support.loading import load, load_text

WORDS = st.sampled_from(["Oslo", "Lima", "a, b", "c; d", 'say "hi"', "it's", "two\nlines", "Zoë"])
AMOUNTS = st.decimals(-(10**7), 10**7, places=2)
DAYS = st.dates(date(1990, 1, 1), date(2030, 1, 1))
IDS = st.integers(0, 999).map("{:05}".format)
KINDS = {"word": WORDS, "amount": AMOUNTS, "count": st.integers(0, 999), "day": DAYS, "id": IDS}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@st.composite
def tables(draw):
    length = draw(st.integers(3, 12))
    kinds = draw(st.lists(st.sampled_from(sorted(KINDS)), min_size=1, max_size=4, unique=True))
    table = {"key": [f"item {number}" for number in range(length)]}
    table["price"] = draw(st.lists(AMOUNTS, min_size=length, max_size=length))
    for kind in kinds:
        later = st.lists(KINDS[kind] | st.none(), min_size=length - 1, max_size=length - 1)
        table[kind] = [draw(KINDS[kind]), *draw(later)]
    return table


STYLES = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "ending": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "marks": st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ",")]),
        "amount": st.sampled_from(["{}", "${}", "{} €"]),
        "day": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
        "missing": st.sampled_from(["", "N/A", "NULL"]),
        "above": st.sampled_from([[], [["Report"]], [["Report"], ["Made:", "today"], []]]),
        "below": st.sampled_from([[], [["Total", "sum"]], [[], ["Source: a survey"]]]),
        "padded": st.booleans(),
    }
)


def written(value, style):
    if isinstance(value, Decimal):
        thousands, decimal = style["marks"]
        return style["amount"].format(f"{value:,}".translate({44: thousands, 46: decimal}))
    if isinstance(value, date):
        return value.strftime(style["day"])
    return style["missing"] if value is None else str(value)


def meant(value):
    return (
        float(value)
        if isinstance(value, Decimal)
        else str(value)
        if isinstance(value, date)
        else value
    )


def dressed(table, style):
    body = [[written(value, style) for value in row] for row in zip(*table.values(), strict=True)]
    total = written(sum(table["price"]), style)
    below = [[total if cell == "sum" else cell for cell in row] for row in style["below"]]
    rows = [*style["above"], list(table), *body, *below]
    if style["padded"]:  # As a spreadsheet saves it.
        rows = [row + [""] * (len(table) + 1 - len(row)) for row in rows]
    text = io.StringIO()
    dialect = {"lineterminator": style["ending"], "quoting": style["quoting"]}
    csv.writer(text, delimiter=style["separator"], **dialect).writerows(rows)
    return text.getvalue()


@settings(max_examples=100)
@given(tables(), STYLES, st.integers(1, 3))
def test_a_table_is_read_back_and_so_is_the_same_once_it_has_grown(table, style, times):
    loaded = load_text(dressed(table, style), style["encoding"])
    check(loaded, table)
    grown = {name: cells + cells[::-1] * times for name, cells in table.items()}
    grown["key"] = [f"item {number}" for number in range(len(grown["key"]))]
    Path("data.csv").write_bytes(dressed(grown, style).encode(style["encoding"]))
    check(replace(loaded.again(), report=loaded.report), grown)


def check(loaded, table):
    found, expected = loaded.columns, {name: [*map(meant, cells)] for name, cells in table.items()}
    if "'day': ambiguous dates" in loaded.report:
        assert all(day.day <= 12 for day in table["day"] if day)
        del found["day"], expected["day"]
    assert found == expected, loaded.code


PIECES = [*',,,;\t"\n\n\n ', "\r\n", "a", "b c", "1", "2.5", "007", "Total", "NA", "-", "1/2/2024"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_any_text_is_loaded_as_inspected_or_refused_for_a_reason(tmp_path, pieces):
    (tmp_path / "any.csv").write_bytes("".join(pieces).encode())
    try:
        said = load("any.csv").report
    except UsageError as error:
        said = str(error)
    assert said.startswith(("Loaded", "any.csv is empty", "any.csv has a quote", "In any.csv"))
