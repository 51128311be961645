"""Writing the code of cells that must run without this package.

Whatever comes from a file, the data or the model goes through `literal`, and so can't become code.
"""

import dataclasses
import datetime
import decimal
import enum
import keyword
import math
import pathlib
import sys
import textwrap
import uuid
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import reduce
from itertools import count
from typing import Any

# A chart's cell gets its controls only while its recipe gives the very same text. So a change to
# these widths, or to how `literal` and `call` lay out code, takes the controls from saved charts.
LINE_CHARACTERS = 88
EXPRESSION_CHARACTERS = 84
INDENT = "    "
_MOST_ITEMS_ON_OWN_LINES = 12


class NoCodeError(Exception):
    """No code in a cell could give this value."""


class Code(str):
    """An expression, which `literal` writes as it is."""


def is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def numbered_names(stem: str) -> Iterator[str]:
    """`stem`, `stem_2`, `stem_3` and so on."""
    yield stem
    yield from (f"{stem}_{number}" for number in count(2))


def free_name(stem: str, taken: Container[str]) -> str:
    return next(name for name in numbered_names(stem) if name not in taken)


def text_code(text: str) -> str:
    """In double quotes, as formatters write it, unless it has some of its own."""
    written = repr(str(text))
    return written if '"' in text else f'"{written[1:-1]}"'


def regex_code(regex: str) -> Code:
    """As a raw string, if that is possible and saves backslashes."""
    is_raw = "\\" in regex and '"' not in regex and regex.isprintable() and regex[-1] != "\\"
    return Code(f'r"{regex}"' if is_raw else text_code(regex))


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def indented(code: str) -> str:
    return textwrap.indent(code, INDENT)


def literal(value: object, *, packed: bool = False) -> str:
    """A long list or dict that is `packed` has as many items on each line as fit."""
    if isinstance(value, str):
        return value if isinstance(value, Code) else text_code(value)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, dict):
        brackets = "{}"
        items = [f"{literal(key)}: {literal(item, packed=packed)}" for key, item in value.items()]
    elif isinstance(value, list):
        brackets = "[]"
        items = [literal(item, packed=packed) for item in value]
    else:
        assert value is None or isinstance(value, int | tuple), value
        return repr(value)
    if packed and len(items) > _MOST_ITEMS_ON_OWN_LINES:
        items = _packed(items)
    return bracketed(brackets[0], items, brackets[1])


def literals(options: Mapping[str, object]) -> dict[str, str]:
    """Keywords for `call`. They are packed, or a wide table would get a cell of several screens."""
    return {name: literal(value, packed=True) for name, value in options.items()}


def call(function: str, /, *arguments: str, **keywords: str | None) -> str:
    """The arguments are code. Empty keywords are left out."""
    named = [f"{name}={code}" for name, code in keywords.items() if code]
    return bracketed(f"{function}(", [*arguments, *named], ")")


def bracketed(
    opening: str, items: Sequence[str], closing: str, width: int = EXPRESSION_CHARACTERS
) -> str:
    """On one line if that fits, and else with a line for each item."""
    line = f"{opening}{', '.join(items)}{closing}"
    if not items or (len(line) <= width and "\n" not in line):
        return line
    return "\n".join([opening, *(indented(f"{item},") for item in items), closing])


def call_code(start: str, arguments: Sequence[str]) -> str:
    """A call that has its line to itself. `start` is all that comes before the bracket."""
    return bracketed(f"{start}(", arguments, ")", LINE_CHARACTERS)


def _packed(items: list[str]) -> list[str]:
    room = LINE_CHARACTERS - 3 * len(INDENT)
    lines = items[:1]
    for item in items[1:]:
        if len(joined := f"{lines[-1]}, {item}") <= room and "\n" not in joined:
            lines[-1] = joined
        else:
            lines.append(item)
    return lines


class ValueWriter:
    """Writes any value or function as code for one cell, and collects the imports for it."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._imports: list[str] = []

    def cell(self, *lines: str) -> str:
        imports = "\n".join(dict.fromkeys(self._imports))
        return "\n\n".join(filter(None, [imports, "\n".join(lines)]))

    def name(self, thing: Any) -> str:
        """Of a function, a method or a class: by a variable that holds it, or by an import."""
        module, path = getattr(thing, "__module__", ""), getattr(thing, "__qualname__", "")
        first, *rest = path.split(".")
        if first in self._namespace and _reach(self._namespace[first], rest) is thing:
            return str(path)
        owner = getattr(thing, "__self__", None)
        for name, value in self._namespace.items():
            if value is thing and not name.startswith("_"):
                return name
            if value is owner is not None and not name.startswith("_"):
                return f"{name}.{thing.__name__}"
        if module == "__main__" or _reach(sys.modules.get(module), [first, *rest]) is None:
            raise NoCodeError
        found = _reach(sys.modules[module], [first, *rest])
        if thing is not found and thing is not getattr(found, "function", None):
            raise NoCodeError
        if module == "builtins":
            return str(path)
        is_taken = first in self._namespace
        self._imports.append(f"import {module}" if is_taken else f"from {module} import {first}")
        return f"{module}.{path}" if is_taken else str(path)

    def value(self, value: Any) -> str:
        kind = type(value)
        if isinstance(value, enum.Enum):
            member = f".{value.name}" if is_name(value.name) else f"[{value.name!r}]"
            return self.name(kind) + member
        if kind is float and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or kind in (bool, int, float, bytes):
            return repr(value)
        if kind is str:
            return text_code(value)
        if kind is dict:
            return f"{{{', '.join(f'{self.value(k)}: {self.value(v)}' for k, v in value.items())}}}"
        if kind in (list, tuple, set, frozenset):
            return self._collection(value)
        if kind in (datetime.date, datetime.datetime, datetime.time):
            return f"{self.name(kind)}.fromisoformat({self.value(value.isoformat())})"
        if isinstance(value, datetime.datetime):
            return f"{self.name(kind)}({self.value(value.isoformat())})"
        if isinstance(value, decimal.Decimal | uuid.UUID | pathlib.Path):
            maker = pathlib.Path if isinstance(value, pathlib.Path) else kind
            return f"{self.name(maker)}({self.value(str(value))})"
        return self.record(value)

    def record(self, value: Any, start: str = "") -> str:
        """With a `start`, such as "x = ", it may take several lines."""
        kind = type(value)
        is_model = isinstance(getattr(kind, "model_fields", None), dict)
        if isinstance(value, datetime.timedelta):
            given = {"seconds": value.total_seconds()}
        elif dataclasses.is_dataclass(value):
            given = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        elif is_model:
            given = dict(value)
        else:
            raise NoCodeError
        maker = self.name(kind)
        if not _builds(kind, given, value):  # Its validators would change the fields once more.
            if not is_model:
                raise NoCodeError
            maker += ".model_construct"
        fields = [self.argument(name, item) for name, item in given.items()]
        return call_code(start + maker, fields) if start else f"{maker}({', '.join(fields)})"

    def argument(self, name: str, value: Any) -> str:
        return f"{name}={self.value(value)}" if is_name(name) else f"**{self.value({name: value})}"

    def _collection(self, value: Any) -> str:
        items = [self.value(item) for item in value]
        if isinstance(value, tuple):
            return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
        if isinstance(value, list):
            return f"[{', '.join(items)}]"
        return f"{type(value).__name__}([{', '.join(sorted(items))}])"


def _builds(kind: type, fields: Mapping[str, Any], value: object) -> bool:
    try:
        return bool(kind(**fields) == value)
    except Exception:
        return False


def _reach(start: object, path: Sequence[str]) -> Any:
    return reduce(lambda holder, name: getattr(holder, name, None), path, start)
