import pandas as pd
import pytest

from jupyter_agent.notebook.tracing import Evidence, trace


def found(answer, output, source="compute()", prompt=""):
    claims = trace(answer, prompt, [Evidence("a", source, output)]).claims
    return [(claim.text, claim.cell) for claim in claims]


def cases(table):
    return [[part.strip() for part in row.split(" | ")] for row in table.strip().splitlines()]


# The sentence, with its claim in braces; an output that bears it out; a near one that doesn't.
FORMS = r"""
    It is {84.15}. | np.float64(84.1512) | 84.157
    It is {2.68}. | 2.675 | 2.674
    It is {38.4%}. | 0.38412 | 3.84
    It is {38.4%}. | 38.41 | 384
    Humidity is {6.4%}. | humidity 6.41 | length 6.41
    It is {38%}. | 38.2% | 38
    It is {55%}. | 55.0 | count 55.0
    It is {55%}. | np.float64(55.0) | 55.2
    It is {1%}. | 0.01 | 1.0
    Up {3.2} percentage points. | 0.0321 | 0.32
    It is {1,234}. | 1234 | 1.234
    It is {1 234}. | 1,234 | 234
    It is {12,34,567}. | 1234567 | 567
    Es sind {1.234,5} Euro. | 1234.5 | 1.2345
    Das sind {1.234} von ihnen. | 1234 | 12.34
    It is {1.234}. | 1.234 | 1234
    It is {1.2 million}. | 1.234e+06 | 1.2
    It is {$4.5bn}. | 4512000000 | 4512000
    It is {$4.5m}. | revenue_m 4.51 | revenue 4.51
    It is {3k}. | 3100 | 310
    It is EUR{84.15}. | 84.15 | 84.25
    均值是{84.15}元 | 84.15 | 84.25
    It fell by {3.2}. | -3.2 | -3.3
    It rose by {3.2}. | 3.2 | -3.2
    It is {−3.2}. | -3.2 | 3.2
    It is {+3.2} lower. | 3.2 | -3.2
    It is {1.2 × 10⁻⁵}. | 1.23e-05 | 1.23e-06
    It is $p = {1.2 \times 10^{-5}}$. | 1.23e-05 | 1.2
    So p < {0.001}. | pvalue=8e-147 | pvalue=0.004
    So p < {.001}. | P>|t| 0.000 | p 0.5 errors 0
    It is about {900}. | 874 | 820
    It is over {900}. | 960 | 890
    It is nearly {900}. | 880 | 930
    It is {900}. | 900.2 | 874
    It has {3} rows. | 3 | 3.2
    The ratio is {3}:1. | 2.96 | 2.4
    About 1 in {5} left. | 0.21 | 0.3
    It was {March 15, 2024}. | 2024-03-15 | 2024-03-16
    Es war der {15.03.2024}. | 2024-03-15 | 2023-03-15
    It was in {2024}. | 2024-03-15 | 2023.9
    It was at {3 PM}. | hour 15 | hour 3
    It is {200}. | [100,200] | [100,300]
    It is `{84.15}`. | 84.15 | 85
"""


@pytest.mark.parametrize(("sentence", "right", "wrong"), cases(FORMS))
def test_a_number_matches_as_it_is_written(sentence, right, wrong):
    before, _, rest = sentence.partition("{")
    text, _, after = rest.rpartition("}")
    assert found(before + text + after, right) == [(text, "a")]
    assert found(before + text + after, wrong) == [(text, None)]


def test_a_range_names_its_unit_once():
    assert found("10-15%", "0.101 0.149") == [("10", "a"), ("15%", "a")]
    assert found("1.2 to 1.5 million", "1210000 1.7e6") == [("1.2", "a"), ("1.5 million", None)]


@pytest.mark.parametrize(
    "answer",
    [
        "Q3, H1, 2024Q1, COVID-19, col_2, `x = 7`, F1 and v1.2.3",
        "1. One\n2) Two\n\n## 3. Three\n\n| # | x |\n|-|-|\n| 1 | a |\n| 2 | b |",
        "The 3rd, the 75th percentile, the 1990s, cluster 2, step 12, the top 10, per 100,000",
        "With 95% confidence, at the 5% level, α = 0.05; three species",
        "```python\nx = 42.7\n```\n\n    y = 13\n\n~~~\n9\n~~~",
        "https://example.org/42 ![plot 7](8.png) [^1] &#36; <td width=30> 2023.csv $x^2 + 1$",
    ],
)
def test_what_is_not_a_claim(answer):
    assert found(answer, "") == []


def test_numbers_from_the_prompt_are_not_claims():
    answer = "In 2023, 17 spent $5k, which is 10%."
    assert found(answer, "", prompt="Did 0.1 of them spend 5,000 in 2023?") == [("17", None)]


@pytest.mark.parametrize(
    "source",
    [
        "print(42.7)",
        "print('mean is 42.7')",
        "x = 42.7; x",
        "x = 42.71\nprint(f'mean is {x:.1f}')",
        "print('mean is %.1f' % 42.7)",
        "print('mean is {}'.format(round(42.7, 1)))",
        "pd.DataFrame({'mean': [42.7]})",
        "d = {'mean': 42.7}\nfor k, v in d.items():\n    print(k, v)",
        "%%time\nif True:\n    !ls\n    print(np.float64(42.7))",
    ],
)
def test_a_printed_literal_is_untraced(source):
    assert found("It is 42.7.", "mean is 42.7", source) == [("42.7", None)]


def test_a_literal_printed_by_the_next_step_is_untraced():
    steps = [Evidence("a", "x = 42.7", ""), Evidence("b", "print(x)", "42.7")]
    assert trace("It is 42.7.", "", steps).untraced == ["42.7"]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("print(42.7, df.x.mean())", "42.7 42.7"),
        ("x = 42.7\nx = df.x.mean()\nx", "42.7"),
        ("df.x.clip(0, 42.7).max()", "42.7"),
        ("print(df.x.mean() if len(df) else 'none, not 42.7')", "42.7"),
    ],
)
def test_a_result_that_equals_a_literal_is_traced(source, output):
    assert found("It is 42.7.", output, source) == [("42.7", "a")]


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        ("Those older than 30", "limit = 30\nprint(limit, (df.age > limit).sum())"),
        ("Those older than 30", "df.query('age > 30')"),
        ("Those older than 30", "%%sql\nSELECT count(*) FROM t WHERE age > 30"),
        ("The 5 largest", "df.head()"),
        ("A 20% test set, an 80/20 split", "split(df, test_size=0.2)"),
        ("Since March 2024", "df[df.day >= '2024-03-01']"),
    ],
)
def test_what_the_code_was_given_is_not_a_claim(answer, source):
    assert found(answer, "", source) == []


def test_layout_arguments_explain_nothing():
    source = "df.head(5).sum(axis=1).round(2)"
    assert found("5 left, 2 came, 1 stayed", "", source) == [("5", None), ("2", None), ("1", None)]


@pytest.mark.parametrize(
    "output",
    [
        repr(pd.DataFrame({"x": [0.5] * 100})),
        repr(pd.DataFrame({"x": [0.5, 0.5]}, index=[64, 3])),
        repr(pd.Series([0.5] * 4)),
        repr(pd.Series([0.5]).describe()),
        "<Thing at 0x64> 2021-03-03",
        "/tmp/a.py:64: FutureWarning: gone in 3\n  f(75)",
        "Cell In[3], line 64\n----> 3 f(75)\nKeyError",
    ],
)
def test_digits_that_are_not_evidence(output):
    assert found("3 and 64 and 75", output) == [("3", None), ("64", None), ("75", None)]


def test_a_named_index_is_evidence():
    table = pd.DataFrame({"cyl": [4, 6], "mpg": [1.5, 2.5]})
    for shown in (table.set_index("cyl"), table.set_index("cyl").mpg):
        assert found("With 6 cylinders", repr(shown)) == [("6", "a")]


def test_the_first_cell_that_shows_a_number_gets_the_link():
    steps = [Evidence("", "", "84.15 7.5"), Evidence("a", "", "84.151 2.04")]
    steps.append(Evidence("b", "", "84.15 2.0"))
    result = trace("84.15, 7.5 and 2.0", "", steps)
    assert result.markdown() == "[84.15](#cell-id=a), 7.5 and [2.0](#cell-id=b)"
    assert [entry["text"] for entry in result.stored()] == ["84.15", "2.0"]


@pytest.mark.parametrize(
    "source",
    [
        "%%bash\necho 8155",
        '%%bash\ncd a || exit\n{\nls\necho "total: 8155" | tee t\n} </dev/null',
        "%%bash\nn=8155\nprintf 'total %d\\n' \"$n\"",
        "%%bash\nif true; then echo 8155; fi # it's so",
        "%%bash\npython -c 'print(8155)'",
        "%%bash\npython3 - <<'E'\nx = 8155\nprint(f'total {x}')\nE",
        "%%bash\ncat <<E\ntotal: 8155\nE",
        "%%bash\nawk 'END { print 8155 }' a.csv",
        "%%bash\nRscript -e 'cat(8155)'",
        "!echo 8155",
        "%R print(8155)",
        "%%R\n8155",
        "%%R -i cars\nfit <- lm(mpg ~ wt, cars)\nthe.total <- 8155L\nprint(the.total)",
        '%%R\nif (TRUE) {\n  cat(sprintf("total: %d\\n",\n 8155))\n}',
        "%%R\ndata.frame(total = c(8155))",
    ],
)
def test_a_literal_is_no_evidence_in_the_shell_or_in_r(source):
    assert found("It is 8155.", "[1] total: 8155", source) == [("8155", None)]


@pytest.mark.parametrize(
    "source",
    [
        "%%bash\nawk '$2 > 30 { n += $3 } END { print n }' a.csv",
        '%%bash\necho "total: $(head -n 30 a.csv | wc -c)"',
        "%%bash\necho '8125 + 30' | bc",
        "%%bash\necho $((8125 + 30))",
        "%%bash\npython -c 'print(8125 + 30)'",
        "%%R\nx <- 8155\nx <- cars %>% filter(age > 30) %>% nrow()\nx",
        "%%R\ncat('total:', sum(cars$age > 30))",
    ],
)
def test_what_the_shell_or_r_computes_is_evidence(source):
    assert found("It is 8155 for ages over 30.", "total: 8155", source) == [("8155", "a")]


def test_the_numbers_of_rs_lines_are_no_evidence():
    assert found("It is 13.", " [1] 5 6\n[13] 7", "%%R\nx") == [("13", None)]
