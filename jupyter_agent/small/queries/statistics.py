"""The code of the statistical tests, on scipy."""

import re
from collections.abc import Callable

from ...spelling import text_code
from .cell import Cell
from .draft import UnfitError
from .method import decimals, number_after, says
from .query import Column
from .summaries import RUNNERS_UP, say_figures

_NORMALITY_TESTS = {
    r"kolmogorov|\bks\b": ("Kolmogorov-Smirnov", '{0}.kstest({0}.zscore({1}), "norm")'),
    r"normaltest|agostino": ("D'Agostino-Pearson", "{0}.normaltest({1})"),
    r"jarque": ("Jarque-Bera", "{0}.jarque_bera({1})"),
    "": ("Shapiro-Wilk", "{0}.shapiro({1})"),
}
_DROPPING = r"\b(without|exclud\w+|remov\w+|prun\w+|drop\w*|ignor\w+)\b"


def _report(cell: Cell, title: str, call: str, verdicts: tuple[str, str]) -> str:
    """The first verdict is for a significant result. Returns the result's name."""
    text, test = cell.query.text, cell.free("test")
    level = number_after(text, r"alpha|significance level", 0.05)
    level = level if 0 < level < 0.5 else 0.05
    cell.lines.append(f"{test} = {call}")
    cell.say(f"{title}:", f"round({test}.statistic, {decimals(text)})")
    cell.say("p-value:", f"round({test}.pvalue, {max(decimals(text), 4)})")
    significant, other = map(text_code, verdicts)
    cell.say(f"At the {level:g} level:", f"{significant} if {test}.pvalue < {level:g} else {other}")
    return test


def _correlation(cell: Cell) -> None:
    first, second = cell.query.measure.columns
    text, pairs = cell.query.text, cell.free("pairs")
    name = next((name for name in ("Spearman", "Kendall") if says(text, name)), "Pearson")
    function = {"Kendall": "kendalltau"}.get(name, f"{name.lower()}r")
    title = f"{name} correlation of {first.name} and {second.name}"
    if not says(text, r"p[- _]?value|significan"):  # Importing scipy takes a second.
        method = f', method="{name.lower()}"' * (name != "Pearson")
        cell.say(
            f"{title}:",
            f"round({cell.of(first)}.corr({cell.of(second)}{method}), {decimals(text)})",
        )
        return
    cell.lines.append(
        f"{pairs} = {cell.rows}[[{cell.label(first)}, {cell.label(second)}]].dropna()"
    )
    call = f"{cell.scipy()}.{function}({pairs}[{cell.label(first)}], {pairs}[{cell.label(second)}])"
    _report(cell, title, call, ("significant", "not significant"))


def _line(cell: Cell) -> None:
    """The column that is named first depends on the other."""
    (y, x), places = cell.query.measure.columns, decimals(cell.query.text)
    pairs, line = cell.free("pairs"), cell.free("line")
    cell.lines.append(f"{pairs} = {cell.rows}[[{cell.label(x)}, {cell.label(y)}]].dropna()")
    cell.lines.append(
        f"{line} = {cell.scipy()}.linregress({pairs}[{cell.label(x)}], {pairs}[{cell.label(y)}])"
    )
    cell.say(f"Slope of {y.name} on {x.name}:", f"round({line}.slope, {places})")
    cell.say("Intercept:", f"round({line}.intercept, {places})")
    cell.say("R squared:", f"round({line}.rvalue**2, {places})")


def _strongest(cell: Cell) -> None:
    (column,), found = cell.query.measure.columns, cell.free("correlations")
    if len(cell.query.columns) > 1 or column.formula != "{}":
        raise UnfitError
    others = f'{cell.rows}.select_dtypes("number").drop(columns={cell.label(column)})'
    cell.lines.append(f"{found} = {others}.corrwith({cell.of(column)})")
    is_least = says(cell.query.text.partition("\n")[0], "least|weakest|lowest")
    cell.lines.append(f"{found} = {found}.dropna().sort_values(key=abs, ascending={is_least})")
    sign = f'"(positive)" if {found}.iloc[0] > 0 else "(negative)"'
    cell.say(f"{'Weakest' if is_least else 'Strongest'} correlation:", f"{found}.index[0]", sign)
    cell.lines.append(f"print({found}.head({1 + RUNNERS_UP}).round(4).to_string())")


def _normality(cell: Cell) -> None:
    (column,), text = cell.query.measure.columns, cell.query.text
    name, call = next(test for cue, test in _NORMALITY_TESTS.items() if says(text, cue))
    if says(text, "anderson"):
        raise UnfitError
    if says(text, "shapiro|kolmogorov|normaltest|agostino|jarque") or not cell.query.also:
        _report(
            cell,
            f"{name} statistic of {column.name}",
            call.format(cell.scipy(), f"{cell.of(column)}.dropna()"),
            ("not normal", "normal"),
        )
    more = [f for f in ("skew", "kurt") if says(text, f)]
    say_figures(cell, [*dict.fromkeys([*cell.query.also, *more])], column, cell.of(column))


def outlier_mask(cell: Cell, column: Column) -> tuple[str, str]:
    """The rule in words, and the name of the mask."""
    text, values, mask = cell.query.text, cell.of(column), cell.free("is_outlier")
    if says(text, r"z[- ]?score|standard deviations|sigma") and not says(text, r"iqr|quartile"):
        limit = number_after(text, r"threshold|greater than|above|beyond|over|more than", 3)
        cell.lines.append(
            f"{mask} = ({values} - {values}.mean()).abs() > {limit:g} * {values}.std(ddof=0)"
        )
        return f"z-score beyond {limit:g}", mask
    found = re.search(
        r"(?i)(\d(?:\.\d+)?)\s*(?:[x*×]|times(?: the)?)?\s*(?:iqr|interquartile)", text
    )
    factor, low, high = float(found[1]) if found else 1.5, cell.free("q1"), cell.free("q3")
    reach = f"{factor:g} * ({high} - {low})"
    cell.lines.append(f"{low}, {high} = {values}.quantile([0.25, 0.75])")
    cell.lines.append(f"{mask} = ({values} < {low} - {reach}) | ({values} > {high} + {reach})")
    return f"{factor:g} IQR beyond the quartiles", mask


def drops_outliers(text: str) -> bool:
    sentences = re.split(r"[.\n]\s", text)
    return any(says(one, "outlier") and says(one, _DROPPING) for one in sentences) or says(
        text, "without them"
    )


def _outliers(cell: Cell) -> None:
    (column,), query = cell.query.measure.columns, cell.query
    rule, mask = outlier_mask(cell, column)
    cell.say(f"Outliers in {column.name} ({rule}):", f"{mask}.sum()")
    # The mean that a z-score is made of isn't asked for, but is harmless beside those that are.
    functions = [*query.also] or [
        f for f in ("mean", "median") if says(query.text, rf"{f}\b.{{0,40}}outliers")
    ]
    if drops_outliers(query.text):
        say_figures(cell, functions, column, f"{cell.of(column)}[~{mask}]", " without them")
    else:
        functions = [f for one in functions for f in (("min", "max") if one == "range" else (one,))]
        say_figures(cell, functions, column, f"{cell.of(column)}[{mask}]", " among them")


def _difference(cell: Cell) -> None:
    query, text = cell.query, cell.query.text
    if len(query.keys) != 1:
        raise UnfitError
    (column,), (key,), groups = query.measure.columns, query.keys, cell.free("groups")
    chosen = [len(c.value) for c in query.conditions if c.column == key and c.test == "in"]
    is_pair = (chosen or [key.facts.distinct])[0] == 2
    if says(text, r"mann|kruskal|non-?parametric"):
        name, call = (
            ("Mann-Whitney U", "mannwhitneyu(*{})")
            if is_pair
            else ("Kruskal-Wallis H", "kruskal(*{})")
        )
    elif not is_pair or says(text, "anova"):
        name, call = "ANOVA F", "f_oneway(*{})"
    elif says(text, r"student|\bequal variance|pooled"):
        name, call = "Student's t", "ttest_ind(*{})"
    else:
        name, call = "Welch's t", "ttest_ind(*{}, equal_var=False)"
    cell.lines.append(
        f"{groups} = {cell.rows}.groupby({cell.label(key)}, observed=True)[{cell.label(column)}]"
    )
    cell.say(f"Mean of {column.name} by {key.name}:")
    cell.lines.append(f"print({groups}.mean().round({decimals(text, column)}).to_string())")
    samples = f"[values.dropna() for _, values in {groups}]"
    _report(
        cell,
        name,
        f"{cell.scipy()}.{call.format(samples)}",
        ("they differ", "no significant difference"),
    )


def _independence(cell: Cell) -> None:
    first, second = cell.query.measure.columns
    call = f"{cell.scipy()}.chi2_contingency(pd.crosstab({cell.of(first)}, {cell.of(second)}))"
    title = f"Chi-squared of {first.name} and {second.name}"
    _report(cell, title, call, ("they are associated", "no significant association"))


#: Each writes its test for the cell's rows. Only `difference` has groups of its own.
TESTS: dict[str, Callable[[Cell], None]] = {
    "correlation": _correlation,
    "line": _line,
    "strongest": _strongest,
    "normality": _normality,
    "outliers": _outliers,
    "difference": _difference,
    "independence": _independence,
}
