"""Typed queries: words that could be taken for something else, and the warnings."""

import pandas as pd
import pytest

from jupyter_agent.small.queries.draft import UnfitError
from jupyter_agent.small.queries.reading import follows_up

from support.queries import answer, doubts_about, first_choices, library


def ferries():
    crossings = {
        "skipper_id": [1, 1, 1, 2, 2, 3],
        "port": ["HEL", "BUD", "BUD", "TRI", "HEL", "BUD"],
        "yard": ["Hillcrest", "Hillcrest", "Oak", "Oak", "Oak", "Oak"],
        "shift": ["Day", "Night", "Day", "Night", "Night", "Night"],
        "due_on": [f"2021-05-0{day} 19:00" for day in (1, 2, 3, 4, 5, 5)],
        "landed_on": [f"2021-05-0{day} 19:00" for day in (2, 2, 2, 6, 5, 5)],
        "qty": [10, 20, 30, 40, 50, 60],
        "delay_min": [5, 45, 130, 0, 20, 90],
        "nights": [1, 1, 2, 2, 3, 3],
        "rate_per_night": [100.0, 80.0, 60.0, 40.0, 20.0, 60.0],
        "check_pass": ["Y", "N", "Y", "Y", "N", "Y"],
    }
    skippers = {
        "skipper_id": [1, 2, 3, 4],
        "age": [30, 40, 50, 60],
        "birth_year": [1991, 1981, 1979, 1985],
        "newsletter": [True, False, False, False],
    }
    harbours = {"code": ["HEL", "BUD", "TRI"], "city": ["Helsinki", "Budapest", "Trieste"]}
    tables = {"crossings": crossings, "skippers": skippers, "harbours": harbours}
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


@pytest.mark.parametrize(
    ("request_", "printed"),
    [
        ("How many crossings at Hillcrest?", "yard is Hillcrest: 2"),
        ("total qty for budapest", "Total qty: 110"),
        ("Units in May?", "Total qty: 210"),
        ("How many crossings failed the check?", "check_pass is N: 2"),
        ("Mean qty for pass and fail", "N 35.0 Y 35.0"),
        ("How many skippers are not signed up to the newsletter?", "newsletter is False: 3"),
        ("Mean age with and without the newsletter", "False 50.0 True 30.0"),
        ("Total qty, but leave Oak out", "Total qty: 30"),
        ("How many crossings landed after their due date?", "landed_on > due_on: 2"),
        ("How many crossings had a delay of more than half an hour?", "delay_min > 30: 3"),
        ("How many crossings had a delay over 2 hours?", "delay_min > 120: 1"),
        ("How many crossings were due 6pm or later?", "hour >= 18: 6"),
        ("How many skippers have 2 or more crossings?", "number of crossings >= 2: 2"),
        ("How many skippers have fewer than 2 crossings?", "number of crossings < 2: 2"),
        ("How many skippers have a birth year in the 1980s?", "decade is 1980: 2"),
        ("The worst delay for each yard", "Oak 130 Hillcrest 45"),
        ("Which day had the highest total qty?", "Highest: 2021-05-05"),
        ("Average nightly rate", "Mean of rate_per_night: 60.0"),
        ("Total of nights x rate", "620.0"),
        ("Total delay over total qty", "Total delay_min / Total qty: 1.380952"),
        ("Total delay / total qty by yard", "Hillcrest 1.666667 Oak 1.333333"),
        ("The gap in mean qty between the best and the worst yard", "per yard: 30.0"),
        ("Mean qty for each number of nights", "1 15.0 2 35.0 3 55.0"),
        ("Mean age per skipper", "Mean of age: 45.0"),
        ("Mean qty, plus the median", "Median of qty: 35.0"),
        ("Total qty by month and yard", "Hillcrest Oak month 2021-05 30 180"),
        ("Total qty by yard and month", "Hillcrest Oak month 2021-05 30 180"),
        ("Total qty by yard, then quarter", "Hillcrest Oak quarter 2021Q2 30 180"),
        ("For each yard, hours of delay in total", "by yard:"),
        ("Mean age by newsletter and decade", "by decade and newsletter"),
        ("Which month and yard had the highest total qty?", "Highest: 2021-05, Oak"),
        ("Total qty by shift within yard", "by shift and yard"),
        ("Total qty and the average nights", "Mean of nights: 2.0"),
        ("First due_on for each yard", "Hillcrest 2021-05-01 19:00:00"),
        ("The last due_on", "2021-05-05 19:00:00"),
        ("How many crossings have nights of 1 or 3?", "nights is one of 1, 3: 4"),
        ("Total qty outside of Oak", "Total qty: 30"),
        ("Total qty, not counting Oak", "Total qty: 30"),
        ("Total qty not including Oak", "Total qty: 30"),
        ("Total qty for Night not from the Oak yard", "Total qty: 20"),
        ("Which yard sold the most?", "Total qty by yard"),
        ("Plot the highest qty by yard", "Highest qty by yard: yard Oak 60 Hillcrest 20"),
        ("Plot the mean and max qty by yard", "Hillcrest 15.0 20 Oak 45.0 60"),
    ],
)
def test_a_word_is_read_in_its_setting(request_, printed):
    assert printed in answer(request_, frames=ferries(), choose=first_choices)


@pytest.mark.parametrize(
    ("requests", "printed"),
    [
        (("How many crossings at Oak?", "Thanks. What's their total qty?"), "Total qty: 180"),
        (("Mean qty by yard", "per shift"), "Mean of qty by shift"),
        (("Total qty by yard", "split by shift"), "Total qty by yard and shift"),
        (("How many crossings at Oak?", "How much qty did they carry?"), "Total qty: 180"),
        (("Mean qty at Oak", "Median rather than mean"), "Median of qty: 45.0"),
        (("Crossings with qty over 20: how many?", "Make it 40 qty"), "qty > 40: 2"),
        (("How many crossings at Oak?", "What percent of all crossings is that?"), "66.67 %"),
    ],
)
def test_a_follow_up_in_other_words(requests, printed):
    assert printed in answer(*requests, frames=ferries())


def test_a_whole_request_that_ends_in_too_is_no_follow_up():
    assert not follows_up("Plot the mean qty for each yard and list the values too")


@pytest.mark.parametrize(
    "request_",
    [
        "How many skippers have at least 2 crossings at Oak?",
        "What do the 3 largest qty add up to?",
        "Median birth year of the top 2 oldest skippers",
        "Which yards have an average qty above 20?",
        "Which yard has a total qty of at least 40?",
    ],
)
def test_what_would_be_misread_is_left_to_the_model(request_):
    with pytest.raises(UnfitError):
        answer(request_, frames=ferries())


@pytest.mark.parametrize("keys", ["year and month", "month and year"])
def test_a_calendar_month_has_its_year(keys):
    assert "by month: month 2021-01 380 2021-03 420" in answer(f"Total pages by {keys}")


def test_a_ranking_within_each_year_is_left_to_the_model():
    with pytest.raises(UnfitError):
        answer("Which month had the highest total pages in each year?")


def test_a_row_is_not_mistaken_for_its_id():
    frames = ferries()
    frames["crossings"]["trip_id"] = range(1, 7)
    assert "by yard: yard Oak 45.0" in answer("Mean qty per trip by yard", frames=frames)
    assert "trip_id is 1" not in answer(
        "The first trip's qty by yard", frames=frames, choose=first_choices
    )


@pytest.mark.parametrize(
    ("request_", "day"),
    [
        ("When was the first poetry loan?", "2021-01-09"),
        ("When was the latest loan?", "2022-11-30"),
    ],
)
def test_when_may_ask_for_one_date(request_, day):
    assert f"lent_on: {day}" in answer(request_)


@pytest.mark.parametrize(
    ("request_", "rows"),
    [
        ("How many loans have pages over 2000?", "pages > 2000: 3"),
        ("How many loans have pages of at least 2000?", "pages >= 2000: 4"),
        ("How many loans have pages between 1900 and 2000?", "pages is from 1900 to 2000: 1"),
        ("How many loans have pages between 500 and 2000?", "pages is from 500 to 2000: 2"),
        ("Total pages over 2021", "year is 2021: 3"),
    ],
)
def test_a_limit_may_look_like_a_year(request_, rows):
    frames = library()
    frames["loans"]["pages"] *= 10
    assert rows in answer(request_, frames=frames)


def test_who_asks_for_a_name():
    staff = pd.DataFrame({"team": [*"aab"], "full_name": ["Al", "Bo", "Cy"], "pay": [5, 4, 6]})
    assert "Highest: Cy" in answer("Who has the highest pay?", frames={"staff": staff})


def test_a_sum_of_columns_with_gaps_is_warned_of():
    assert 'no "stars" add nothing' in doubts_about("Total of pages plus stars", frames=library())


@pytest.mark.filterwarnings("error")
def test_dates_are_not_rounded():
    assert "crime 2021-01-04" in answer("The earliest lent_on for each genre")


def test_a_table_that_two_columns_could_look_up_is_not_joined():
    frames = ferries()
    frames["crossings"]["home"] = frames["crossings"]["port"][::-1].to_list()
    assert "Budapest" in doubts_about("Total qty of crossings to Budapest", frames=frames)


@pytest.mark.parametrize(
    ("requests", "said"),
    [
        (("Mean qty where cargo arrived damaged",), 'understood: "cargo", "arrived", "damaged"'),
        (("Highest qty without livestock",), 'no account of "without"'),
        (("Median qty of catamarans in Oak",), 'no account of "catamarans"'),
        (("Mean qty by yard and vessel",), 'no account of "vessel"'),
        (("Mean qty by yard, looking at shift",), 'no account of "shift"'),
        (("Mean qty by yard in summer",), 'no account of "summer"'),
        (("The trend in mean qty",), 'no account of "trend"'),
        (("Mean qty in Leeds", "And the median?"), "builds on an answer that came with a warning"),
    ],
)
def test_a_doubtful_reading_is_warned_of(requests, said):
    assert said in doubts_about(*requests, frames=ferries())


def test_a_plain_reading_has_no_warning():
    requests = ("Quickly, what's the mean qty per yard?", "Now the median instead")
    assert doubts_about(*requests, frames=ferries()) == ""


@pytest.mark.parametrize(
    "request_",
    ["Is there a significant difference in qty by yard?", "Mean qty rounded to 1 decimal"],
)
def test_words_on_method_are_understood(request_):
    assert doubts_about(request_, frames=ferries()) == ""


def test_groups_too_many_to_show_are_warned_of():
    frames = {"t": pd.DataFrame({"tag": [f"t{i // 2}" for i in range(200)], "qty": 1})}
    assert "many groups" in doubts_about("Total qty by tag", frames=frames)
