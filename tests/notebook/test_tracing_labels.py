"""A match that its own output contradicts is refused."""

import re

import pandas as pd
import polars as pl
import pytest

from jupyter_agent.notebook.tracing import Evidence, no_longer_shown, trace

SALES = pd.DataFrame({"region": ["North", "South"], "sales": [4320, 1270], "orders": [36, 15]})
LAYOUTS = [
    str(SALES),
    str(SALES.set_index("region").sales),
    str(pl.from_pandas(SALES)),
    str(SALES.to_dict("records")),
    "{'North': 4320, 'South': 1270}",
    "[('North', 4320), ('South', 1270)]",
    "North: 4,320\nSouth: 1,270",
    "Sales in North were 4320 units\nSales in South were 1270 units",
]
SUMMARY = str(pd.Series([21.5, 30, 44, 78.25]).describe())
BY_YEAR = "year\n2022    812\n2023    945"
LEVELS = (
    "Berlin  online    111\n        retail    222\nParis   online    333\n        retail    444"
)
T_TEST = "TtestResult(statistic=np.float64(0.0203), pvalue=np.float64(0.984), df=np.float64(58.0))"


def traced(answer, output, source="result"):
    return trace(answer, "", [Evidence("c", source, output)])


@pytest.mark.parametrize("output", LAYOUTS)
@pytest.mark.parametrize(
    ("answer", "untraced"),
    [
        ("South sold 4,320.", ["4,320"]),
        ("North sold 1,270 and South sold 4,320.", ["1,270", "4,320"]),
        ("It was 4,320 for South.", ["4,320"]),
        ("| South | 4,320 |", ["4,320"]),
        ("North sold 4,320 and South sold 1,270.", []),
        ("It was 4,320 for North and 1,270 for South.", []),
        ("North leads with 4,320, against 1,270 for South.", []),
        ("North and South sold 4,320 and 1,270 respectively.", []),
        ("North (4,320) beat South (1,270).", []),
        ("The best region sold 4,320.", []),
    ],
)
def test_a_number_belongs_to_its_own_label(answer, untraced, output):
    assert traced(answer, output).untraced == untraced


@pytest.mark.parametrize(
    ("answer", "output", "is_traced"),
    [
        ("South sold 4,320.", "4320", True),
        ("The maximum is 21.5.", SUMMARY, False),
        ("The maximum is 78.25.", SUMMARY, True),
        ("The standard deviation is 43.44.", SUMMARY, False),
        ("Berlin retail sold 444.", LEVELS, False),
        ("Paris retail sold 444.", LEVELS, True),
        ("January had 730.", "Jan    510\nFeb    730", False),
        ("There are 891 columns.", "[891 rows x 12 columns]", False),
        ("Orders rose from 812 in 2022 to 945 in 2023.", BY_YEAR, True),
        ("Orders rose from 812 to 945 between 2022 and 2023.", BY_YEAR, True),
        ("Women survived more than males: 74.2% vs 18.9%.", "female  0.742\nmale    0.189", True),
        ("A total of 17.3 was the best.", "A    12.5\nB    17.3", True),
        ("North had 4,320 orders.", str(SALES), False),
        ("North had 36 orders.", str(SALES), True),
        ("It is significant (p < 0.05).", T_TEST, False),
        ("It is significant (p < 0.05).", "0.0203 0.984", False),
        ("It is significant (p < 0.05).", "t: 0.0203\np-value: 0.984", False),
        ("It is significant (p < 0.05).", "2.6 0.012", True),
        ("It is not significant (p > 0.05).", T_TEST, True),
        ("We found p = 0.02.", T_TEST, False),
        ("We found t = 0.98.", T_TEST, False),
        ("We found t = 0.02 and p = 0.98.", T_TEST, True),
        ("Sales fell by 12.5%.", "growth: 0.125", False),
        ("Sales fell by 12.5%.", "drop: 0.125", True),
        ("Sales rose by 3.2 while costs fell.", "-3.2", False),
        ("There is a negative correlation of 0.45.", "0.45", False),
        ("It costs €4,320.", "$4,320", False),
        ("It weighs 45.5 kg.", "weight_lb: 45.5", False),
        ("The rate is 50%.", "rate: 0.5%", False),
        ("It takes 3.5 hours.", "3.5 days", False),
        ("It takes 3.5 days.", "Timedelta('3 days 12:00:00')", True),
        ("It takes 84 hours.", "3 days, 12:00:00", True),
        ("It takes 3.5 days.", "datetime.timedelta(days=3, seconds=43200)", True),
        ("It takes 3.5 hours.", "Timedelta('3 days 12:00:00')", False),
        ("Net income was ($1,200).", "-1200.0", True),
        ("Net income was $1,200.", "-1200.0", False),
        ("Foram 1,2 milhão de vendas.", "1234567", True),
        ("Выручка составила 1,2 млн.", "1234567", True),
        ("There are 7 outliers.", "   age  rooms\n0   31      7\n1   47      2", False),
        ("The largest has 7 rooms.", "   age  rooms\n0   31      7\n1   47      2", True),
    ],
)
def test_a_sign_a_unit_or_a_column_can_contradict(answer, output, is_traced):
    found = traced(answer, output, "stats.test()")
    assert found.claims
    assert bool(found.untraced) is not is_traced


@pytest.mark.parametrize("output", [*LAYOUTS, "4320 1270"])
def test_an_answer_whose_two_values_have_swapped_goes_stale(output):
    stored = traced("North sold 4,320 and South sold 1,270.", output).stored()
    swaps = {"4320": "1270", "1270": "4320", "4,320": "1,270", "1,270": "4,320"}
    swapped = re.sub("|".join(swaps), lambda found: swaps[found[0]], output)
    assert no_longer_shown(stored, "c", output) == []
    assert no_longer_shown(stored, "c", swapped) == ["4,320", "1,270"]
