"""Rows by how often another table refers to them, such as the customers with no order."""

from typing import Any

from ...spelling import text_code
from . import cues
from .draft import Draft, UnfitError
from .mentions import Mention
from .query import Column, Condition, Facts
from .tables import Lookup, Table


def read_size(draft: Draft, counted: Mention, test: str, value: Any) -> None:
    """As in "readers with at least 3 loans"."""
    table = draft.family.tables[counted.table]
    owner = next((m.table for m in draft.mentions if m.table and m.end <= counted.start), "")
    lookup = next((one for one in table.lookups if one.target == owner), None)
    others = (m for m in draft.mentions if m is not counted and m.table != owner)
    own = [c.column for options in draft.conditions.values() for c in options if c]
    own += [column for mention in others for column in mention.columns]
    # With more said of the loans, only some of them would count.
    if not lookup or any(column.table != owner for column in own):
        raise UnfitError
    key, used = _sides(draft, table, lookup)
    name, formula = f"number of {table.name}", f"{{0}}.map({used}.value_counts()).fillna(0)"
    facts = Facts(is_whole=True, low=0, high=len(table.frame))
    column = Column(owner, name, "number", formula, (key,), name, facts)
    draft.add_condition(counted.start, [Condition(column, test, value)])
    counted.is_used, draft.tables = True, [owner]


def _sides(draft: Draft, table: Table, lookup: Lookup) -> tuple[Column, str]:
    """The key that is looked up, and code for its uses that can stand in a formula."""
    columns = draft.family.tables[lookup.target].columns
    used = f"{table.code}[{text_code(lookup.key)}]".replace("{", "{{").replace("}", "}}")
    return next(column for column in columns if column.label == lookup.target_key), used


def read_unmatched(draft: Draft) -> None:
    words, family = draft.words, draft.family
    denial = words.find(rf"(?<!,\ )(?:{cues.NEGATION})|\w+n't")
    having = words.find("have|has|had|with") if not (draft.conditions or draft.keys) else None
    if not (verb := denial or having):
        return
    before = [m.table for m in draft.unused if m.table and m.end <= verb.start()]
    after = draft.mention_after(verb.end(), r"\w+")
    after = after if after and (after.table or after.is_used or after.is_exact) else None
    is_never = verb[0].lower() == "never"
    users = [
        (table, lookup)
        for table in family.tables.values()
        for lookup in table.lookups
        if lookup.target in before[:1] and (after.table == table.name if after else is_never)
    ]
    if len(users) != 1:
        if is_never and not (after and after.is_used):
            raise UnfitError
        return
    ((table, lookup),) = users
    key, used = _sides(draft, table, lookup)
    name = f"in {table.name}"
    column = Column(key.table, name, "flag", f"{{0}}.isin({used})", (key,), name)
    draft.add_condition(verb.start(), [Condition(column, "==", not denial)])
    words.take(*verb.span())
    draft.tables = [lookup.target]
    if after:
        after.is_used = True
