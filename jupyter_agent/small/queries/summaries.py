"""The code that counts, sums up and ranks a query's rows, and prints what it finds."""

from ...spelling import bracketed, text_code
from .cell import Cell, in_words
from .draft import UnfitError
from .method import decimals, quantile, says
from .pairs import write_pair
from .query import SUMMARIES, Column, Query

SHOWN_GROUPS = 14
RUNNERS_UP = 4
SHOWN_ROWS = 10
RATIO_PLACES = 6

_CODE = {
    "range": "{0}.max() - {0}.min()",
    "iqr": "{0}.quantile(0.75) - {0}.quantile(0.25)",
    "distinct": "{0}.nunique()",
    "kurt": "{0}.agg(pd.Series.kurt)",
}


def figure(function: str, values: str, text: str, *, has_gaps: bool) -> str:
    """`values` is code for a series, or for its groups."""
    if function == "percentile":
        if not 0 < quantile(text) < 1:
            raise UnfitError
        return f"{values}.quantile({quantile(text):g})"
    if function in ("std", "var") and says(text, r"population (standard|std|variance)"):
        return f"{values}.{function}(ddof=0)"
    if function == "sum" and has_gaps:
        return f"{values}.sum(min_count=1)"
    return _CODE.get(function, f"{{0}}.{function}()").format(values)


def heading(function: str, column: Column | None, query: Query) -> str:
    if function == "count" or column is None:
        return f"Number of rows in {query.table}"
    if function == "ratio":
        return " / ".join(f"Total {side.name}" for side in query.measure.columns)
    if function == "distinct":
        return f"Number of different {column.name}"
    if column.holds == "date" and function in ("min", "max"):
        return f"{'Earliest' if function == 'min' else 'Latest'} {column.name}"
    word = f"Quantile {quantile(query.text):g}" if function == "percentile" else SUMMARIES[function]
    return f"{word} {'of ' * (word not in ('Total', 'Lowest', 'Highest'))}{column.name}"


def say_figures(
    cell: Cell, functions: list[str], column: Column, values: str, of: str = ""
) -> None:
    text = cell.query.text
    for function in functions:
        code = figure(function, values, text, has_gaps=column.facts.has_gaps)
        if function in ("skew", "kurt") and says(text, "scipy"):  # Its figure differs a little.
            code = (
                f"{cell.scipy()}.{'skew' if function == 'skew' else 'kurtosis'}({values}.dropna())"
            )
        is_exact = function == "distinct" or column.holds == "date"
        rounded = code if is_exact else f"round({code}, {decimals(text, column)})"
        cell.say(f"{heading(function, column, cell.query)}{of}:", rounded)
        if function == "skew":
            left, right, even = '"skewed to the left"', '"skewed to the right"', '"symmetric"'
            skew = cell.free("skew")
            cell.lines.append(f"{skew} = {code}")
            cell.say("Shape:", f"{left} if {skew} < -0.5 else {right} if {skew} > 0.5 else {even}")


def write_whole(cell: Cell) -> None:
    """For a query with no groups."""
    query, measure = cell.query, cell.query.measure
    labels = f"[[{', '.join(map(cell.label, measure.columns))}]]" * bool(measure.columns)
    if measure.function == "share":
        _share(cell)
    elif measure.function == "ratio":
        title, code = _ratio(cell, cell.rows)
        cell.say(f"{title}:", f"round({code}, {RATIO_PLACES})")
    elif measure.function == "show":
        cell.lines.append(f"print({cell.rows}{labels}.head({SHOWN_ROWS}).to_string(index=False))")
    elif measure.function == "missing":
        gaps = cell.free("gaps")
        cell.lines.append(f"{gaps} = {cell.rows}{labels}.isna().sum().sort_values(ascending=False)")
        cell.lines.append(f"print({gaps}.head({SHOWN_ROWS}).to_string())")
        cell.say("Missing values in all:", f"{gaps}.sum()")
    elif measure.function != "count":
        functions = [
            function for function in (measure.function, *query.also) if function != "count"
        ]
        for column in (*measure.columns, *query.others):
            say_figures(cell, functions, column, cell.of(column))
    if not query.conditions and "count" in (measure.function, *query.also):
        cell.say(f"{heading('count', None, query)}:", f"len({cell.rows})")


def _ratio(cell: Cell, rows: str) -> tuple[str, str]:
    above, below = cell.query.measure.columns
    code = f"{rows}[{cell.label(above)}].sum() / {rows}[{cell.label(below)}].sum()"
    return heading("ratio", above, cell.query), code


def _share(cell: Cell) -> None:
    query, part = cell.query, cell.free("part")
    conditions = [condition for condition in query.conditions if condition.is_part]
    if not conditions:
        raise UnfitError
    cell.lines.append(f"{part} = {cell.rows}[{cell.mask(conditions)}]")
    what, sizes = "rows", [f"len({part})", f"len({cell.rows})"]
    for column in query.measure.columns:
        what, sizes = (
            column.name,
            [f"{rows}[{cell.label(column)}].sum()" for rows in (part, cell.rows)],
        )
    places = decimals(query.text) if says(query.text, "decimal") else 2
    share = f"round(100 * {sizes[0]} / {sizes[1]}, {places})"
    cell.say(f"Share of {what} where {in_words(conditions)}:", share, '"%"')
    cell.say("That is", f"round({sizes[0]}, 2)", '"of"', f"round({sizes[1]}, 2)")


def write_groups(cell: Cell) -> str:
    """Returns the name of the result."""
    query, name = cell.query, cell.free("summary")
    title, code = _grouped(cell)
    column = next(iter(query.measure.columns), None)
    fixed = {"share": 2, "ratio": RATIO_PLACES}
    places = fixed.get(query.measure.function, decimals(query.text, column))
    keys, ranking = " and ".join(key.name for key in query.keys), query.ranking
    is_ordered = len(query.keys) > 1 or query.keys[0].holds != "category"
    if "DataFrame" not in code[:15] and (ranking or not is_ordered):
        order = "" if ranking and not ranking.is_descending else "ascending=False"
        code = f"{code}.sort_values({order})"
    cell.lines.append(f"{name} = {code}")
    if query.over_groups:
        word = "Range of the" if query.over_groups == "range" else SUMMARIES[query.over_groups]
        code = figure(query.over_groups, name, query.text, has_gaps=False)
        cell.say(f"{word} {title[0].lower()}{title[1:]} per {keys}:", f"round({code}, {places})")
        return name
    shown = name
    if ranking:
        place = ("", "second ", "third ")[ranking.skip] + (
            "highest" if ranking.is_descending else "lowest"
        )
        tied = f"{name}.index[{name} == {name}.iloc[{ranking.skip}]][:{1 + RUNNERS_UP}]"
        if 'to_period("M")' in query.keys[0].formula and len(query.keys) == 1:
            tied += '.strftime("%B %Y")'
        elif len(query.keys) > 1:
            tied += '.map(lambda keys: ", ".join(map(str, keys)))'
        if not ranking.size:
            cell.lines.append(f"{cell.free('winners')} = {tied}")
            cell.say(f"{place.capitalize()}:", f'" and ".join(map(str, {cell.free("winners")}))')
        shown += f".head({ranking.size or 1 + RUNNERS_UP})"
    elif len(query.keys) > 1 and "DataFrame" not in code[:15]:
        shown += ".unstack()"
    cell.say(f"{title} by {keys}:")
    limit = "" if ranking else f"max_rows={SHOWN_GROUPS}"
    rounded = shown if column and column.holds == "date" else f"{shown}.round({places})"
    cell.lines.append(f"print({rounded}.to_string({limit}))")
    if query.pair:
        write_pair(cell, name, places)
    return name


def _grouped(cell: Cell) -> tuple[str, str]:
    query, measure = cell.query, cell.query.measure
    labels = [cell.label(key) for key in query.keys]
    by = labels[0] if len(labels) == 1 else f"[{', '.join(labels)}]"
    observed = ", observed=True" * any(key.facts.is_categorical for key in query.keys)
    groups = f"{cell.rows}.groupby({by}{observed})"
    if measure.function == "count":
        return heading("count", None, query), f'{groups}.size().rename("count")'
    if measure.function == "ratio":
        title, code = _ratio(cell, groups)
        return title, f"({code})"
    if measure.function == "share":
        parts = [condition for condition in query.conditions if condition.is_part]
        if parts and not measure.columns:
            keys = f"[{', '.join(map(cell.of, query.keys))}]{observed}"
            code = f'({cell.mask(parts)}).groupby({keys}).mean().mul(100).rename("percent")'
            return f"Percent of rows where {in_words(parts)},", code
        if parts:
            raise UnfitError
        what, sizes, whole = "rows", f"{groups}.size()", f"len({cell.rows})"
        for column in measure.columns:
            what, sizes, whole = (
                column.name,
                f"{groups}[{cell.label(column)}].sum()",
                f"{cell.of(column)}.sum()",
            )
        return f"Percent of all {what}", f'(100 * {sizes} / {whole}).rename("percent")'
    if measure.function not in (*SUMMARIES, "distinct"):
        raise UnfitError
    codes = {
        heading(function, column, query): figure(
            function, f"{groups}[{cell.label(column)}]", query.text, has_gaps=column.facts.has_gaps
        )
        for column in (*measure.columns, *query.others)
        for function in (measure.function, *query.also)
        if function != "count"
    }
    title, code = next(iter(codes.items()))
    if query.ranking or (len(codes) == 1 and not query.also):
        return title, f"({code})" if " - " in code else code
    codes |= {"Rows": f"{groups}.size()"} if "count" in query.also else {}
    items = [f"{text_code(words)}: {code}" for words, code in codes.items()]
    return "Figures", bracketed("pd.DataFrame({", items, "})")
