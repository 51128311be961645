"""Reading `str(rows)`, which servers in Python often send. Nothing in it is run."""

import ast
import datetime
from decimal import Decimal
from typing import Any

# Python's parser takes a hundred times a text's size in memory.
MAX_CHARACTERS = 2_000_000

_TIMES: dict[str, Any] = {
    "date": datetime.date,
    "datetime": datetime.datetime,
    "time": datetime.time,
}
_WRAPPERS = {"UUID", "Timestamp", "ObjectId", "str_", "bool_"}
_WRAPPERS |= {f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)}
_MISSING = {"nan", "NaT", "NA"}


def read_literal(text: str) -> Any:
    """Dates and the like become what JSON can hold. None if any part is not understood."""
    try:
        return _value(ast.parse(text, mode="eval").body) if len(text) <= MAX_CHARACTERS else None
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, ArithmeticError):
        return None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items):
            return [*map(_value, items)]
        case ast.Tuple(items):
            return tuple(map(_value, items))
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Name(name) | ast.Attribute(attr=name) if name in _MISSING:
            return None
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return _made(name, node)
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
    raise ValueError


def _made(name: str, call: ast.Call) -> Any:
    arguments = [*map(_value, call.args)]
    if name in _TIMES:
        zones = [_zone(given.value) for given in call.keywords if given.arg == "tzinfo"]
        time = _TIMES[name](*arguments)
        return (time.replace(tzinfo=zones[0]) if zones else time).isoformat()
    (only,) = arguments
    if name == "Decimal":
        exact = Decimal(only)
        if not exact.is_finite():
            return None if exact.is_nan() else str(exact)
        if str(exact).lstrip("-").isdecimal():
            return int(exact)
        return float(exact) if Decimal(str(float(exact))) == exact else str(exact)
    if name in _WRAPPERS:
        return only
    raise ValueError


def _zone(node: ast.expr) -> datetime.tzinfo:
    from zoneinfo import ZoneInfo

    match node:
        case ast.Attribute(attr="utc" | "UTC"):
            return datetime.UTC
        case ast.Call(ast.Attribute(attr="timezone"), [ast.Call(args=[], keywords=parts), *_]):
            offset = {str(part.arg): _value(part.value) for part in parts}
            return datetime.timezone(datetime.timedelta(**offset))
        case ast.Call(ast.Attribute(attr="ZoneInfo"), [], [ast.keyword("key", key)]):
            try:
                return ZoneInfo(_value(key))
            except (LookupError, OSError):
                pass
    raise ValueError
