"""The words "not" and "or" between conditions. A query has only conditions that must all hold."""

from dataclasses import replace
from itertools import pairwise

from . import cues
from .draft import Draft, UnfitError
from .query import Condition

_OPPOSITES = {"==": "!=", "<": ">=", ">": "<=", "in": "not in", "missing": "present"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
#: A value or a flag has read its own denial.
_LIMITS = ("<", "<=", ">", ">=", "between", "contains")


def opposite(condition: Condition) -> Condition:
    if condition.test not in _OPPOSITES:
        raise UnfitError
    return replace(condition, test=_OPPOSITES[condition.test])


def read_logic(draft: Draft) -> None:
    words, places = draft.words, sorted(draft.conditions)
    for found in words.find_all("or"):
        if any(first < found.start() < second for first, second in pairwise(places)):
            raise UnfitError
    for earlier, place in pairwise([-1, *places]):
        options = draft.conditions[place]
        denial = words.before(place, rf"(?:{cues.NEGATION})(?:\ [\w']+){{0,3}}")
        is_limit = options[0] and options[0].test in _LIMITS
        if (
            is_limit
            and denial
            and denial.start() > earlier
            and words.is_left(denial.start(), denial.start() + 1)
        ):
            draft.conditions[place] = [option and opposite(option) for option in options]
            words.take(denial.start(), place)
    several = [c.column.name for (c, *_) in draft.conditions.values() if c and c.test == "in"]
    if {"month", "year"} <= {*several}:
        raise UnfitError  # Each month goes with one of the years.
