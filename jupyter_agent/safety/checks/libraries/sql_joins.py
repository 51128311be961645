"""The joins of a SELECT, with the keys that each is on."""

from __future__ import annotations  # Colab's sqlglot has no `exp.Expr`.

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from ..history import History
from ..joins import Join, Side
from ..tables import OUTCOME
from .sql_tables import QueriedTable, Scope


def join_of(scope: Scope, number: int, history: History, own_history: History) -> Join | None:
    pairs = list(_key_pairs(scope, number))
    if not pairs:
        return None
    sides = []
    earlier, clause = range(number), scope.joins[number - 1]
    for place, (numbers, others) in enumerate(((earlier, [number]), ([number], earlier))):
        keys = {scope.label_of(pair[place]): pair[place] for pair in pairs}
        own, theirs = ([pair[side].copy() for pair in pairs] for side in (place, 1 - place))
        has_match = exp.In(
            this=exp.Tuple(expressions=own) if len(own) > 1 else exp.paren(own[0]),
            query=scope.rows_of(others).select(*theirs).subquery(),
        )
        own_table = partial(QueriedTable, scope, numbers, own_history if place else history)
        labels = [label for one in numbers for label in scope.columns[one] if label not in keys]
        with_outcome = own_table(keys | {OUTCOME: has_match}, has_own_columns=False)
        sides.append(Side(own_table(keys), list(keys), [*keys, *labels], with_outcome))
    one = {"(row)": exp.Literal.number(1)}
    joined = QueriedTable(scope, range(number + 1), history, one, has_own_columns=False)
    how = clause.kind.lower() if clause.kind in ("SEMI", "ANTI") else clause.side.lower() or "inner"
    return Join(sides[0], sides[1], "outer" if how == "full" else how, lambda: joined.size)


def _key_pairs(scope: Scope, number: int) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """What must be equal: of the tables so far, and of the one that is joined to them."""
    clause = scope.joins[number - 1]
    for name in clause.args.get("using") or ():
        first = scope.place_of(exp.Column(this=name))
        own = exp.Column(this=name.copy(), table=exp.to_identifier(clause.this.alias_or_name))
        if first and (second := scope.place_of(own)):
            yield scope.columns[first[0]][first[1]], scope.columns[number][second[1]]
    where = scope.select.args.get("where")
    condition = clause.args.get("on")
    if is_implicit := not clause.args.get("using") and condition in (None, exp.true()):
        condition = where and where.this
    parts = list(condition.flatten()) if isinstance(condition, exp.And) else [condition]
    for equal in (part for part in parts if isinstance(part, exp.EQ)):
        for left, right in ((equal.left, equal.right), (equal.right, equal.left)):
            of_left, of_right = _sources_of(scope, left), _sources_of(scope, right)
            if of_left and max(of_left) < number and of_right == {number}:
                if is_implicit:  # As `FROM a, b WHERE ...`, whose rows we fetch without the WHERE.
                    clause.on(equal.copy(), copy=False).set("kind", "INNER")
                yield left, right


def _sources_of(scope: Scope, expression: exp.Expr) -> set[int]:
    places = (scope.place_of(column) for column in expression.find_all(exp.Column))
    return {place[0] for place in places if place}
