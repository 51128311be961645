"""The steps from clean rows to a chart's table: grouping, lumping, sampling and sorting."""

import pandas as pd

from ...base.figure_text import number
from ...code.writing import call, literal
from .code import assign
from .fields import RESERVED, Field
from .recipe import ChartError, Recipe
from .roles import MAX_POINTS, REAGGREGATIONS, Roles, is_level, usual_aggregation
from .table import Table, run_steps


def shaping_steps(
    roles: Roles, rows: pd.DataFrame, table: Table, recipe: Recipe, *, is_decided: bool
) -> list[str]:
    """Returns the steps, and leaves their result in `table`.

    If the chart `is_decided`, its roles have the aggregation and the top that its cell has.
    """
    keyed = {f.name: f.key(_of_d(f)) for f in roles.fields if f.key("") != ""}
    keying = [assign(keyed)] if keyed else []
    rows = run_steps(rows, "".join(keying))
    is_raw = roles.kind in ("scatter", "box")
    if not (roles.agg or is_raw or is_decided):
        roles.agg = _needed_aggregation(roles, rows, recipe)
    grouping = _grouping(roles, rows, roles.agg, table.skips_missing) if roles.agg else []
    if not (roles.agg or is_raw or recipe.grouped):
        # Newer data may repeat a key, and its rows would then be drawn on top of each other.
        table.merge = "sum" if roles.stacks else usual_aggregation(roles.measured)
        grouping = _merging(roles, rows, table.merge)
    table.whole = run_steps(rows, "".join(grouping))
    # How the groups below the top combine into "Other", if they can.
    again = REAGGREGATIONS.get(roles.agg, "")
    if not roles.agg and not is_raw:
        again = "sum" if roles.stacks else usual_aggregation(roles.measured, has_one_each=True)
    for key in (key for key in roles.keys if key.top and not is_decided):
        key.other = _name_of_the_rest(roles, key, table.whole, recipe.other, again)
        if not key.other and not (recipe.top and key is roles.main):
            key.top += 1  # The place that was kept for "Other".
    has_other = any(key.other for key in roles.keys)

    if again or not any(key.top for key in roles.keys):
        # Cutting the totals gives the same as cutting the rows, and is far quicker.
        later = _cutting(roles, table, grouped=True)
        if has_other:
            later += _grouping(roles, rows, again)
        steps, table.frame = grouping + later, run_steps(table.whole, "".join(later))
    else:
        steps = _cutting(roles, table, grouped=False) + grouping
        table.frame = run_steps(rows, "".join(steps))
    thinning = _thinning(roles, table) if is_raw else []
    table.frame = run_steps(table.frame, "".join(thinning))
    return keying + steps + thinning


def _needed_aggregation(roles: Roles, rows: pd.DataFrame, recipe: Recipe) -> str:
    """Empty where each row can be drawn as it is."""
    is_coarser = any(key.period or key.bin_width for key in roles.keys)
    names = [key.name for key in roles.keys]
    is_distinct = roles.has_one_each and not (is_coarser and rows.duplicated(names).any())
    if roles.kind in ("pie", "stacked_bar"):
        if not is_distinct and is_level(roles.measured):
            raise ChartError(
                f"Values of {roles.value_words} don't seem to add up to a whole. Use kind='bar' "
                "for their mean, or give agg='sum'."
            )
        return "" if is_distinct else "sum"
    if is_distinct:
        return ""
    if roles.has_one_each and not recipe.period:
        return "mean"  # Nobody asked for larger groups, so the values keep their size.
    return usual_aggregation(roles.measured, has_one_each=roles.has_one_each)


def _name_of_the_rest(roles: Roles, key: Field, whole: pd.DataFrame, asked: str, again: str) -> str:
    """Empty if the categories below the top aren't to be drawn."""
    if asked == "hide" and roles.kind == "pie":
        raise ChartError("A pie needs “Other” to be whole. Use kind='bar' to leave it out.")
    if asked == "hide":
        return ""
    if roles.stacks and key is roles.color and (key is not roles.x or roles.kind == "pie"):
        return key.other  # It is part of a whole.
    if again and not roles.agg:
        # A finished result doesn't say whether its values add up, so the name must.
        return f"{key.other} ({'total' if again == 'sum' else 'mean'})" if asked else ""
    if asked or roles.agg not in ("sum", "count", "nunique"):
        return key.other
    totals = whole.groupby(key.name, observed=True)[roles.value_name].sum()
    largest = totals.abs().nlargest(key.top)
    is_dwarfing = abs(totals.drop(largest.index).sum()) > largest.max()
    return "" if is_dwarfing else key.other


def _of_d(key: Field) -> str:
    return f"d[{literal(key.name)}]"


def _group_by(keys: list[Field], rows: pd.DataFrame, **options: str) -> str:
    names = [key.name for key in keys]
    has_categorical = any(isinstance(rows[name].dtype, pd.CategoricalDtype) for name in names)
    by = literal(names if len(names) > 1 else names[0])
    return call(".groupby", by, observed="True" if has_categorical else "", **options)


def _grouping(roles: Roles, rows: pd.DataFrame, agg: str, skips_missing: bool = False) -> list[str]:
    groups, value = _group_by(roles.keys, rows), literal(roles.value_name)
    if agg == "count":
        return [groups, ".size()", f".reset_index(name={value})"]
    if skips_missing:  # A group with no values at all has no total, and not one of 0.
        measure = ".sum(min_count=1)" if agg == "sum" else f".{agg}()"
        return [f"{groups}[{value}]", measure, ".dropna()", ".reset_index()"]
    return [f"{groups}[{value}]", f".{agg}()", ".reset_index()"]


def _merging(roles: Roles, rows: pd.DataFrame, agg: str) -> list[str]:
    """It leaves rows with different keys as they are, and in their order."""
    groups = f"{_group_by(roles.keys, rows, sort='False')}[{literal(roles.value_name)}]"
    return [groups, ".sum(min_count=1)" if agg == "sum" else f".{agg}()", ".reset_index()"]


def _cutting(roles: Roles, table: Table, *, grouped: bool) -> list[str]:
    """Keep the top categories. The rest become "Other", or are left out."""
    lumped, kept = {}, []
    for key in (key for key in roles.keys if key.top):
        ranking, by = _ranking(roles, key, table.whole, grouped=grouped)
        is_top = f"{_of_d(key)}.isin({ranking}.nlargest({key.top}).index)"
        if key.other:
            lumped[key.name] = call(f"{_of_d(key)}.astype(str).where", is_top, literal(key.other))
        else:
            kept.append(is_top)
        rest = f"the rest are in “{key.other}”" if key.other else "the rest are not shown"
        table.note(f"{key.title}: the top {key.top} by {by}; {rest}")
    steps = [assign(lumped)] if lumped else []
    if kept and grouped and len(roles.keys) == 1 and not _has_negatives(roles, table.whole):
        steps.append(f".nlargest({roles.keys[0].top}, {literal(roles.value_name)})")
    elif kept:
        steps.append(f".loc[lambda d: {' & '.join(kept)}]")
    return steps


def _ranking(roles: Roles, key: Field, whole: pd.DataFrame, *, grouped: bool) -> tuple[str, str]:
    """Code for the size of each category, and what that size is in words."""
    if not grouped and not roles.agg:
        return f"{_of_d(key)}.value_counts()", "number of rows"
    value, words = literal(roles.value_name), roles.value_words
    if grouped and len(roles.keys) == 1:
        code = f"d.set_index({literal(key.name)})[{value}]"
    else:
        agg = REAGGREGATIONS.get(roles.agg, roles.agg) or "mean"
        code = f"d.groupby({literal(key.name)}, observed=True)[{value}].{agg}()"
        words = words if roles.agg else f"mean {words}"
    if _has_negatives(roles, whole):  # A large loss matters as much as a large gain.
        return f"{code}.abs()", f"the size of {words}, above or below zero"
    return code, words


def _has_negatives(roles: Roles, whole: pd.DataFrame) -> bool:
    return bool((whole[roles.value_name] < 0).any())


def _thinning(roles: Roles, table: Table) -> list[str]:
    is_too_long = len(table.frame) > MAX_POINTS
    # Newer data may be on the other side of the limit.
    if roles.kind == "scatter" and len(table.frame) > MAX_POINTS // 5:
        is_full = f"len({table.name}) == {MAX_POINTS}"
        applies = len(table.frame) >= MAX_POINTS
        table.caution(f"A random sample of {MAX_POINTS:,} rows", is_full, applies=applies)
        table.is_sample |= is_too_long
        # A plain seed would shuffle every row.
        sample = f"d.sample({MAX_POINTS}, random_state=np.random.default_rng(0))"
        return [call(".pipe", f"lambda d: d if len(d) <= {MAX_POINTS} else {sample}")]
    if not is_too_long:
        return []
    table.is_summary = True
    table.note("Whiskers reach the lowest and the highest value")
    value = f"[{literal(roles.value_name)}]"
    if not roles.keys:
        return [f"[{value}]", ".describe()", ".T"]
    if {key.name for key in roles.keys} & {"count", "mean", "std", "min", "max"}:
        raise ChartError(
            "A box plot can't be grouped by a column with a statistic's name. Rename it."
        )
    return [_group_by(roles.keys, table.frame) + value, ".describe()", ".reset_index()"]


def finishing_steps(roles: Roles, table: Table) -> list[str]:
    """Steps on the small table."""
    x, steps = roles.x, []
    labelled = [key.name for key in roles.keys if key.period and key.discrete]
    if labelled:
        steps.append(assign({name: f"d[{literal(name)}].astype(str)" for name in labelled}))
    for key in (key for key in roles.keys if key.holds == "category"):
        values = table.frame[key.name].unique()
        if risky := [v for v in values if isinstance(v, str) and RESERVED.fullmatch(v)]:
            padded = f".astype(str).replace({literal(risky)}, {literal([f'{v} ' for v in risky])})"
            steps.append(assign({key.name: _of_d(key) + padded}))
    if x and roles.kind == "histogram":
        end = f"{_of_d(x)} + {literal(x.bin_width)}"
        steps.append(assign({f"{x.name}_end": end if x.bin_width >= 1 else f"({end}).round(12)"}))
    if x and x.is_clipped:
        steps.append(_open_ended_bins(x, table))
    if roles.kind == "pie" and not roles.facet and "share" not in table.frame:
        value = f"d[{literal(roles.value_name)}]"
        steps.append(assign({"share": f"{value} / {value}.sum()"}))
    if roles.is_ranked:
        steps.append(call(".sort_values", literal(roles.value_name), ascending="False"))
    if x and x.other and roles.is_ranked:
        is_other = f"lambda s: s == {literal(x.other)}"
        steps.append(call(".sort_values", literal(x.name), key=is_other, kind='"stable"'))
    return steps


def _open_ended_bins(x: Field, table: Table) -> str:
    """Flag the bins that hold a histogram's far values, and give each bin its range in words."""
    start, end = _of_d(x), f"d[{literal(f'{x.name}_end')}]"
    ranges, tests = f'({start}.astype(str) + " to " + {end}.astype(str))', []
    if x.lower is not None:
        words = f"below {number(x.lower + x.bin_width, exact=True)}"
        table.note(f"The first bar holds every value {words}")
        tests.append(f"({start} <= {literal(x.lower)})")
        ranges += f".mask({tests[-1][1:-1]}, {literal(words)})"
    if x.upper is not None:
        words = f"{number(x.upper, exact=True)} or more"
        table.note(f"The last bar holds every value of {words}")
        tests.append(f"({start} >= {literal(x.upper)})")
        ranges += f".mask({tests[-1][1:-1]}, {literal(words)})"
    is_open = " | ".join(tests) if len(tests) > 1 else tests[0][1:-1]
    return assign({table.add_flag("open_ended"): is_open, f"{x.name}_range": ranges})
