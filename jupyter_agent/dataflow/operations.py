"""The objects that operators and displays make."""

import ast
import re

from .values import HOLE, NOTHING, Function, Thing, Value, new, text_of


def tuple_of(*elements: Value) -> Value:
    return new("container", *elements)._replace(elements=elements)


def iterator(*held: Value, code: tuple[Function, ...] = ()) -> Value:
    holds = {thing for value in held for thing in value.things}
    return Value(frozenset([Thing("container", holds, code=code, used_up=True)]))


def computed(*sources: Value) -> Value:
    """A new object of the same kind as its sources, which shares their items."""
    things = [thing for source in sources for thing in source.now()]
    if not things:
        return NOTHING
    kinds = {thing.kind for thing in things}
    holds = {held for thing in things for held in thing.holds}
    if "table" in kinds:
        objects = {held for held in holds if held.kind not in ("table", "container")}
        return Value(frozenset([Thing("table", objects)]))
    # What an unknown object holds can't be told from the object itself.
    holds.update(thing for thing in things if thing.kind in ("any", "instance", "figure"))
    return Value(frozenset([Thing(kinds.pop() if len(kinds) == 1 else "any", holds)]))


def combined(left: Value, operator: ast.operator, right: Value) -> Value:
    if left.text is None and right.text is None:
        return computed(left, right)._replace(is_mask=left.is_mask and right.is_mask)
    text = None
    if isinstance(operator, ast.Add | ast.Div):
        text = text_of(left.text, "/" * isinstance(operator, ast.Div), right.text).text
    elif isinstance(operator, ast.Mod) and left.text:
        text = re.sub(r"%[\d.]*[sdif]", HOLE, left.text)
    return Value(computed(left, right).things, text=text)


def following(view: Value, source: Value) -> Value:
    for thing in view.things:
        thing.follows = tuple(source.things)
    return view


def path_of(pieces: list[Value]) -> Value:
    return text_of("/".join(HOLE if piece.text is None else piece.text for piece in pieces))
