"""Rows by whether another table refers to them, such as the customers with no order."""

from ...spelling import text_code
from . import cues
from .draft import Draft, UnfitError
from .query import Column, Condition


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
    used = f"{table.code}[{text_code(lookup.key)}]".replace("{", "{{").replace("}", "}}")
    key = next(c for c in family.tables[lookup.target].columns if c.label == lookup.target_key)
    name = f"in {table.name}"
    column = Column(key.table, name, "flag", f"{{0}}.isin({used})", (key,), name)
    draft.add_condition(verb.start(), [Condition(column, "==", not denial)])
    words.take(*verb.span())
    draft.tables = [lookup.target]
    if after:
        after.is_used = True
