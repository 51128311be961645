"""What the model is told of each kind of variable."""

import datetime
import decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

from support.briefings import Listener, described

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}


@pytest.fixture(params=LIBRARIES)
def frame_of(request):
    return LIBRARIES[request.param]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(frame):
    """What is said of each column, after its type."""
    return [line.partition(": ")[2] for line in described(frame).split("\n")[1:]]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ([*range(-5, 300), None, None], "-5 to 299; 2 missing"),
        ([3, 1, 3, 2], "3, 1, 2"),
        ([True, False], "True, False"),
        (["north"] * 999 + ["south", None], "'north', 'south'; 1 missing"),
        ([f"name {n}" for n in range(20)], "'name 0', 'name 1', 'name 2', ..."),
        ([None, None], "all missing"),
        ([datetime.datetime(2020, 1, day) for day in range(1, 30)], "2020-01-01 to 2020-01-29"),
        (["$1,200", "$35.50", "(4)"], "'$1,200', '$35.50', '(4)'; numbers as text"),
        (["1"] * 900 + ["n/a"] + ["2"] * 900, "'1', 'n/a', '2'; numbers as text, except 'n/a'"),
        (["10.0.0.1", "10.0.0.2"], "'10.0.0.1', '10.0.0.2'"),
        (["1.234,5 €", "12 %"], "'1.234,5 €', '12 %'; numbers as text"),
        ([datetime.date(2020, 1, day) for day in range(1, 30)], "2020-01-01 to 2020-01-29"),
        (["01234", "98765"], "'01234', '98765'; codes with leading zeros"),
        (["31.12.2020", "01.02.2021"], "'31.12.2020', '01.02.2021'; dates as text"),
    ],
)
def test_a_column_reads_the_same_in_every_library(frame_of, values, said):
    assert contents(frame_of({"a": values})) == [said]


def test_a_frame_has_its_library_its_size_and_its_types(frame_of):
    head, column, secret = described(frame_of({"a b": [1.5], "password": ["hunter2"]})).split("\n")
    assert head.endswith(", 1 row x 2 columns")
    assert head.split(",")[0] in ("DataFrame", "polars.DataFrame", "pyarrow.Table")
    assert column.lower() in ("  'a b' float64: 1.5", "  'a b' double: 1.5")
    assert secret.endswith(": ***")


def test_figures_from_a_sample_say_so(frame_of):
    rows = 120_000
    gaps = [None, 1.0, 2.0, 3.0] * (rows // 4)
    frame = frame_of({"n": np.arange(rows), "turn": ["a", "b"] * (rows // 2), "gaps": gaps})
    assert "120,000 rows x 3 columns (figures from a sample of 10,000)" in described(frame)
    n, turn, gaps = contents(frame)
    assert (n, sorted(turn.split(", "))) == ("0 to 119999", ["'a'", "'b'", "..."])
    assert gaps.partition("; ")[2] in [f"about {percent}% missing" for percent in (24, 25, 26)]


def test_every_chunk_of_a_long_column_is_sampled():
    chunks = pa.chunked_array([[letter] * 20_000 for letter in "abcd"] + [[]], pa.string())
    table = pa.table({"a": chunks, "b": chunks.dictionary_encode()})
    for frame in (table, table.to_pandas(types_mapper=pd.ArrowDtype), table.to_pandas()):
        assert contents(frame) == ["'a', 'b', 'c', 'd', ..."] * 2


def test_what_only_pandas_has():
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["L", "S"], ["S", "M", "L"], ordered=True),
            "mixed": [1, "two"],
            "lists": [[1], [2]],
            "count": pd.array([7, None], "Int64"),
            "price": [decimal.Decimal("1.10"), None],
            "small": np.array([0.1, 0.2], "float32"),
        },
        index=pd.date_range("2024-05-01", periods=2, name="day"),
    )
    assert "index 'day': 2024-05-01 ... 2024-05-02" in described(frame)
    assert contents(frame) == [
        "'S' < 'M' < 'L'",
        "1, 'two'; mixed types (int, str)",
        "[1], [2]",
        "7; 1 missing",
        "1.10; 1 missing",
        "0.1, 0.2",
    ]
    assert contents(pd.DataFrame([[1, 2]], columns=["a", "a"])) == ["1", "2"]
    assert contents(frame.iloc[:0]) == ["empty"] * 6
    assert "('a', 'sum') int64" in described(pd.DataFrame({("a", "sum"): [1]}))
    by_kind = pd.Series([4, 20], ["cat", "dog"], name="kg")
    assert described(by_kind) == "Series 'kg' of 2 int64: 4, 20; starts 'cat': 4, 'dog': 20"


def test_a_dict_of_frames_has_the_columns_of_each():
    sheets = {"North": pd.DataFrame({"a": [1], "b": [2]}), "key": "hunter2"}
    assert described(sheets).split("\n")[1:] == [
        "  'North' DataFrame, 1 row x 2 columns: 'a', 'b'",
        "  'key' str",
    ]


def test_nan_is_told_from_null_where_they_differ():
    values = [1.0, float("nan"), None]
    for series in (pl.Series(values), pa.array(values)):
        assert described(series).endswith(": 1; 1 missing; 1 NaN")


@pytest.mark.parametrize(
    ("array", "said"),
    [
        (np.array([[1, np.nan, 3], [4, 5, 6]]), "ndarray (2, 3) float64: 1 to 6; 1 missing"),
        (np.ma.array([1, 2, -999], mask=[0, 0, 1]), "MaskedArray (3,) int64: 1, 2; 1 missing"),
        (np.array(["a", "b"]), "ndarray (2,) <U1: 'a', 'b'"),
        (np.array(5), "ndarray () int64: 5"),
        (np.empty((0, 2)), "ndarray (0, 2) float64"),
        (np.zeros(1, [("a", "i1")]), "ndarray (1,) [('a', 'i1')]"),
        (
            np.broadcast_to(2, (10**6, 10**6)),
            "ndarray (1000000, 1000000) int64: 2 to 2 (figures from a sample of 10,000)",
        ),
    ],
)
def test_arrays(array, said):
    assert described(array) == said


def test_xarray_has_its_sizes_coordinates_and_units_and_a_file_stays_unread():
    heat = xr.Variable(("day", "site"), np.arange(10.0).reshape(5, 2), {"units": "K"})
    data = xr.Dataset({"heat": heat}, {"day": range(5), "site": ["x", "y"]})
    assert described(data).split("\n")[:3] == [
        "xarray.Dataset, sizes (day: 5, site: 2)",
        "  'heat' (day, site) float64: 0 to 9; in 'K'",
        "  'day' coordinate (day) int64: 0 to 4",
    ]
    assert described(data.heat).startswith("xarray.DataArray 'heat' (day, site) float64: 0 to 9")
    data.to_netcdf("heat.nc", engine="scipy")
    with xr.open_dataset("heat.nc", engine="scipy") as on_disk:
        assert "'heat' (day, site) float64, lazy" in described(on_disk)
        assert not on_disk.heat.variable._in_memory


def test_fitted_models():
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from statsmodels.regression.linear_model import OLS

    frame = pd.DataFrame({"age": [1.0, 2, 3, 5], "kg": [2.0, 4, 7, 9], "kind": list("ccdd")})
    model = LogisticRegression(C=5)
    assert described(model) == "sklearn.LogisticRegression(C=5), not fitted"
    model.fit(frame[["age", "kg"]], frame.kind)
    assert "(C=5); fitted on 'age', 'kg'; classes 'c', 'd'; has " in described(model)
    assert "coef_" in described(model)
    pipeline = make_pipeline(StandardScaler(), model).fit(np.eye(2), [0, 1])
    assert "logisticregression=LogisticRegression); fitted on 2 features" in described(pipeline)
    assert described(OLS.from_formula("kg ~ age", frame).fit()) == (
        "statsmodels OLS results, fitted on 4 rows: 'kg' by 'Intercept', 'age'"
    )


def test_lazy_frames_are_not_computed_and_iterators_not_consumed():
    computed = []
    lazy = pl.LazyFrame({"a": [1]}).map_batches(lambda frame: computed.append(1) or frame)
    relation = duckdb.connect().sql("SELECT error('computed')::INT AS a")
    reader, numbers = pa.table({"a": [1]}).to_reader(), (n for n in range(3))
    assert described(lazy).startswith("polars.LazyFrame, lazy, 1 column\n  'a' Int64\nFilter")
    assert described(relation).startswith("DuckDB relation, lazy, 1 column\n  'a' INTEGER\n")
    assert described(reader).endswith("can be read once\n  'a' int64")
    assert described(numbers) == "generator, an iterator"
    assert (computed, len(reader.read_all()), list(numbers)) == ([], 1, [0, 1, 2])


def test_describing_runs_none_of_the_users_code():
    class Touchy:
        def __getattr__(self, name):
            raise SystemExit

        __repr__ = __len__ = __iter__ = __getattr__

    class Day(datetime.date):
        __str__ = __repr__ = Touchy.__getattr__

    assert described(Touchy()).endswith("Touchy")
    assert described([Touchy(), Day(2020, 1, 1)]) == "list of 2: <Touchy>, <Day>"
    cells = np.empty(1, object)
    cells[:] = [Day(2020, 1, 1)]
    assert contents(pd.DataFrame({"a": cells})) == ["<Day>"]
    assert Listener(x=Touchy()).inspect("x").endswith("Touchy")


def test_a_name_that_only_sounds_secret_is_still_described():
    assert "tokens: DataFrame, 1 row " in Listener(tokens=pd.DataFrame({"a": [1]})).request()
