"""Typed queries: from a request to what its cell prints."""

import re
from contextlib import suppress
from random import Random

import pandas as pd
import pytest

from jupyter_agent.small.filling import narrowed
from jupyter_agent.small.queries.choosing import form_of
from jupyter_agent.small.queries.doubts import left_out
from jupyter_agent.small.queries.draft import UnfitError
from jupyter_agent.small.queries.reading import read_request
from jupyter_agent.small.queries.writing import code_of

from support.queries import answer, library

PHRASES = """how many|mean|total|which|by|per|pages|fine|stars|loans|readers|crime|Ely|town
    |not|no|over 3|2021|in March|(|)|*|-|and|top 2|most|plot|pie|scatter|share of|outliers
    |correlation|between|31 February 2021|since|weekday|renewed|x|odd|gone|t-test|change|'ly'
    |contains|never|each|percentile|difference|add a column|daily|who|list"""


@pytest.mark.parametrize(
    ("request_", "printed"),
    [
        ("How many crime loans were renewed?", "genre is crime and renewed is True: 3"),
        ("How many loans were not renewed?", "renewed is False: 3"),
        ("Count the loans with more than 300 pages.", "pages > 300: 2"),
        ("How many loans have between 80 and 300 pages?", "from 80 to 300: 3"),
        ("How many loans have no stars?", "stars is missing: 2"),
        ("How many loans have no fine?", "Fine (EUR) is 0: 2"),
        ("Mean pages, ignoring poetry", "Mean of pages: 320.0"),
        ("Total pages excluding loans over 300 pages", "Total pages: 620"),
        ("Total pages for everything but crime", "Total pages: 320"),
        ("How many loans are neither crime nor poetry?", "none of crime, poetry: 1"),
        ("How many loans are crime or travel?", "one of crime, travel: 4"),
        ("How many loans have pages over 100 and under 400?", "pages > 100 and pages < 400: 3"),
        ("How many loans on or before 2022-03-07?", "<= 2022-03-07: 4"),
        ("How many loans in 2022 or later?", "year >= 2022: 3"),
        ("How many loans from December to February 2021?", "2020-12-01 to 2021-02-28: 2"),
        ("How many readers have loans?", "in loans is True: 3"),
        ("Mean pages. Use only renewed loans.", "Mean of pages: 360.0"),
        ("Which genre has the most loans in 2022?", "Highest: crime and poetry and travel"),
        ("How many missing values in genre?", "in all: 0"),
        ("Chi-squared of genre and renewed in 2022", "year is 2022: 3"),
        ("avrage pages", "Mean of pages: 233.33"),
        ("What share of loans are poetry?", "33.33 % That is 2 of 6"),
        ("What share of the total fine is from poetry?", "35.0 % That is 3.5 of 10.0"),
        (
            "Which genre has the most pages?",
            "Highest: crime Total pages by genre: genre crime 1080",
        ),
        ("Which genre has the fewest loans?", "Lowest: travel"),
        ("Name the town with the most loans in 2021.", "Highest: Ely"),
        ("How many different genres are there?", "different genre: 3"),
        ("Total pages in March 2022?", "Total pages: 560"),
        ("How many loans on Mondays?", "weekday is Monday: 2"),
        ("How many loans since 2 March 2021?", "2021-03-02: 4"),
        ("Total pages per month", "2021-01 380 2021-03 420 2022-03 560 2022-11 40"),
        (
            "How did total pages change from 2021 to 2022?",
            "less 2021: -200 Relative to 2021: -25.0",
        ),
        ("How much more is the mean fine in Bath than in Ely?", "Bath less Ely: 1.0"),
        ("Total fine of readers in Bath?", "Total Fine (EUR): 6.5"),
        ("How many readers are in Bath?", "town is Bath: 2"),
        ("How many readers have a crime loan?", "different reader_id: 2"),
        ("How many readers have no loans?", "in loans is False: 1"),
        ("How many readers have 'school' in their name?", "contains school: 2"),
        ("Total of pages * (fine + 1)", "3780.0"),
        ("Total of (pages - 40) * fine", "1980.0"),
        ("The correlation between pages and stars, to 2 decimals?", "pages and stars: 0.83"),
        ("Are there outliers in pages?", "quartiles): 0"),
        ("Is pages normally distributed?", "level: normal"),
        ("Which column has the most missing values?", "stars 2"),
    ],
)
def test_a_request_with_one_reading(request_, printed):
    assert printed in answer(request_)


@pytest.mark.parametrize(
    ("requests", "printed"),
    [
        (("How many crime loans?", "And poetry?"), "genre is poetry: 2"),
        (("How many crime loans?", "How many of those were in 2021?"), "year is 2021: 2"),
        (("How many crime loans?", "And the rest?"), "genre is not crime: 3"),
        (("Total pages of crime", "And overall?"), "Total pages: 1400"),
        (("Total pages excluding crime", "Also exclude poetry"), "Total pages: 200"),
        (("Spearman correlation of pages and fine", "And for crime?"), "Spearman"),
        (("Total pages in 2022?", "What about the year before?"), "Total pages: 800"),
        (("Mean pages by genre", "Now by town too"), "town Bath Ely genre crime 390.0 300.0"),
        (("Total pages by genre", "Now fine instead of pages"), "crime 4.0 poetry 3.5"),
    ],
)
def test_a_follow_up_keeps_what_it_does_not_change(requests, printed):
    assert printed in answer(*requests)


@pytest.mark.parametrize(
    "request_",
    [
        "Train a model that predicts stars.",
        "The rolling mean of pages",
        "Which genre gained the most pages from 2021 to 2022?",
        "Which towns have at least 3 loans?",
        "How many loans are poetry or renewed?",
        "Total pages in January 2021 or March 2022",
        "How many readers have no crime loans?",
        "What share of readers have a crime loan?",
        "The second highest pages",
        "The geometric mean of pages",
        "What does pages mean?",
        "Drop missing values",
        "hello",
        "mean pages " * 200,
    ],
)
def test_other_work_is_left_to_the_model(request_):
    with pytest.raises(UnfitError):
        answer(request_, choose=lambda form: "")


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ("Mean pages in Leeds?", ["Leeds"]),
        ("Mean pages of the first 25?", ["25"]),
        ("Mean pages. Assume it is poetry.", ["poetry"]),
        ("Mean pages for children?", ["children"]),
        ("Mean pages in Bath, to 3 decimals.", []),
    ],
)
def test_what_a_query_leaves_out_is_named(request_, words):
    draft = read_request(request_, library(), None)
    assert left_out(draft, form_of(draft).query("")) == words


def test_her_variables_are_left_alone():
    frames = {"stats": library()["loans"]}
    for request in (
        "Is pages normally distributed?",
        "Add a column called x: pages / stars. Do not change it.",
    ):
        draft = read_request(request, frames, None)
        form = form_of(draft)
        variables = dict(frames)
        exec(code_of(form.query(" SUM(pages / stars)"), draft.family, frames), variables)
        assert variables["stats"].equals(library()["loans"])


def test_a_summary_of_hers_is_not_taken_for_the_data():
    loans = library()["loans"]
    frames = {"wide": loans.groupby(["renewed", "genre"]).pages.mean().unstack(), "loans": loans}
    frames["by_genre"] = loans.groupby("genre").agg(longest=("pages", "max"), n=("pages", "size"))
    assert "where genre is crime: 50.0 %" in answer("What percentage is crime?", frames=frames)


def test_names_and_values_stay_text():
    label, value = 'a"]); raise SystemExit #{0}', "it's\n{x} \\ red"
    frames = {"t": pd.DataFrame({"kind": [value, "blue", "blue"], label: [1, 2, 3]})}
    assert "{0} by kind" in answer("Average by kind", frames=frames)
    assert ": 1.0" in answer("Average for it's x red", frames=frames)


def test_any_words_give_a_cell_that_compiles_or_no_query():
    chance, frames = Random(0), library()
    frames["odd"] = pd.DataFrame({"a": [[1], [2]], 3: [1, 2], "gone": None, "x{": [1e999, 0]})
    phrases = re.split(r"\s*\|", PHRASES)
    written = 0
    for _ in range(300):
        request = " ".join(chance.choices(phrases, k=chance.randint(2, 7)))
        with suppress(UnfitError):
            draft = read_request(request, frames, None)
            form = form_of(draft)
            last = max(form._open(), default=-1)
            query = form.query("".join(chance.choice([*part]) for part in form.parts[: last + 1]))
            compile(code_of(query, draft.family, frames), request, "exec")
            left_out(draft, query)
            written += 1
    assert written > 50


def test_a_result_may_hold_only_what_was_printed():
    fields = {"mean": {"type": "number"}, "towns": {"type": "array", "items": {"type": "string"}}}
    output = "So:\n\n```text\nMean in 2021: 2.5\nBy town:\nEly   3\n```"
    assert narrowed({"type": "object", "properties": fields}, output)["properties"] == {
        "mean": {"enum": [2.5, 3]},
        "towns": {"maxItems": 2, "type": "array", "items": {"enum": ["Ely"]}},
    }
