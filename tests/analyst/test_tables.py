"""The table widget's pages, as its view asks for them."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from jupyter_agent.analyst.widgets.table import TableWidget
from jupyter_agent.base.errors import UsageError

FRAME = pd.DataFrame(
    {
        "name": ["Ann", "bo.b", None, "Anna"],
        "price": [2.5, np.nan, 1200, -1],
        "day": pd.to_datetime(
            ["2024-03-31 23:00", "2024-04-01 00:00", None, "2023-01-01 00:00"], utc=True
        ),
        "odd": [[1], "a", 3, None],
        "count": pd.array([3, None, 1, 3], "Int64"),
    }
)


def labels(frame=FRAME, start=0, **request):
    return [row[0] for row in TableWidget(frame).answer({"start": start, **request})["rows"]]


def test_the_header_has_types_and_missing_counts():
    content = TableWidget(FRAME).content
    assert [(c["name"], c["dtype"], c["missing"]) for c in content["columns"]][2::3] == [
        ("price", "float64", 1),
        ("count", "Int64", 1),
    ]
    assert content["rows"][1] == ["1", "bo.b", None, "2024-04-01 00:00:00+00:00", "a", None]


def test_paging_stays_within_the_frame():
    frame = pd.DataFrame({"v": range(25)})
    assert labels(frame, 10) == [str(n) for n in range(10, 20)]
    assert labels(frame, 99) == ["20", "21", "22", "23", "24"]
    assert labels(frame, -10)[0] == "0"


@pytest.mark.parametrize(
    ("column", "text", "rows"),
    [
        *(
            (1, "ANN", "03"),
            (1, "=ann", "0"),
            (1, ".", "1"),
            (1, "(", ""),
            (1, "!=ann", "13"),
            (1, "missing", "2"),
        ),
        *((2, ">=2.5", "02"), (2, "1,200", "2"), (2, "-2..3", "03"), (2, "..0", "3")),
        *((3, "2024-03", "0"), (3, ">2024-03", "1"), (3, "2023..2024-03", "03")),
        *((2, "!=2.5", "23"), (3, "!=2024", "3")),
        *((4, "[", "0"), (5, "!=3", "2"), (5, "!missing", "023"), (0, "<2", "01")),
    ],
)
def test_filters(column, text, rows):
    assert labels(filters={str(column): text}) == list(rows)


@pytest.mark.parametrize("kind", [str, object, "category"])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d %b %Y"])
def test_dates_stored_as_text_are_filtered_as_dates(spelling, kind):
    frame = pd.DataFrame({"day": FRAME.day.dt.strftime(spelling).astype(kind)})
    for text, rows in ((">2024-03", "1"), ("2024-03", "0"), ("2023..2024-03", "03"), ("zz", "")):
        assert labels(frame, filters={"1": text}) == list(rows)
    if kind != "category":
        assert labels(frame, sort={"column": 1, "descending": False}) == list("3012")


@pytest.mark.parametrize("text", [">2024-01", "2024-02"])
def test_dates_that_read_in_two_ways_are_named_as_the_cause(text):
    with pytest.raises(UsageError, match="to_datetime"):
        labels(pd.DataFrame({"day": ["01/02/2024", "03/02/2024"]}), filters={"1": text})


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([8.9e11, 0.5], ["890,000,000,000.0", "0.5"]),
        ([890000.25, 1e-7], ["890,000.2500000", "0.0000001"]),
        (np.array([1234.56], "float32"), ["1234.56"]),
        ([1e-17, 123456789.12], ["1e-17", "123,456,789.12"]),
        ([2024.0, np.inf], ["2024.0", "inf"]),
        ([1 / 3, 2], ["0.333333", "2.000000"]),
    ],
)
def test_numbers_are_written_out(values, shown):
    assert [row[1] for row in TableWidget(pd.DataFrame({"v": values})).content["rows"]] == shown


def test_a_typed_date_must_have_its_year_first():
    frame = pd.DataFrame({"day": ["25/12/2023", "", "02/03/2024", "10/02/2024"]})
    assert labels(frame, filters={"1": ">2024-03-01"}) == ["2"]
    assert labels(frame, sort={"column": 1, "descending": False}) == list("0321")
    with pytest.raises(UsageError, match="year first"):
        labels(frame, filters={"1": ">01/03/2024"})


def test_periods_and_numbers_as_text_are_compared_by_value():
    months = pd.period_range("2023-11", periods=3, freq="M")
    frame = pd.DataFrame({"month": months, "n": ["5", "15", "5.0"]})
    assert labels(frame, filters={"1": ">2023-11"}) == ["1", "2"]
    assert labels(frame, filters={"2": "=5"}) == ["0", "2"]


def test_a_filter_is_never_run():
    with pytest.raises(UsageError, match="Try 5, >5"):
        labels(filters={"2": "__import__('os')"})


@pytest.mark.parametrize(
    ("column", "descending", "rows"),
    [(1, False, "0312"), (2, True, "2031"), (4, False, "2013"), (5, True, "0321")],
)
def test_sorting_puts_missing_values_last(column, descending, rows):
    assert labels(sort={"column": column, "descending": descending}) == list(rows)


def test_sorting_and_filtering_combine():
    sort = {"column": 2, "descending": False}
    assert labels(sort=sort, filters={"1": "ann", "5": "3"}) == ["3", "0"]


def test_duplicate_labels_and_several_levels():
    index = pd.MultiIndex.from_tuples([("a", 1), ("a", 1)], names=["k", None])
    frame = pd.DataFrame([[1, 2], [3, 4]], index, pd.MultiIndex.from_tuples([("v", 0), ("v", 0)]))
    content = TableWidget(frame).content
    assert [column["name"] for column in content["columns"]] == ["k", "", "v 0", "v 0"]
    assert content["rows"] == [["a", "1", "1", "2"], ["a", "1", "3", "4"]]


def test_numbers_and_dates_are_compared_however_they_are_stored():
    days = [date(2023, 1, 1), date(2024, 6, 1)]
    frame = pd.DataFrame({"a": [Decimal(1), Decimal(9)], "b": pd.Categorical([1, 9]), "c": days})
    for column, text in (("1", ">5"), ("2", ">5"), ("3", ">2024-01")):
        assert labels(frame, filters={column: text}) == ["1"]


def test_the_users_float_format_is_kept():
    with pd.option_context("display.float_format", "$ {:.2f}".format):
        rows = TableWidget(pd.DataFrame({"v": [1.5, 20]})).content["rows"]
    assert rows == [["0", "$ 1.50"], ["1", "$ 20.00"]]


@pytest.mark.parametrize("levels", [["sex"], ["sex", "town"]])
def test_numbers_stay_in_their_rows_under_a_named_index(levels):
    frame = pd.DataFrame({"sex": ["f", "m"], "town": "Ely", "mean": [1.5, 2.5]}).set_index(levels)
    assert [row[-1] for row in TableWidget(frame).content["rows"]] == ["1.5", "2.5"]
