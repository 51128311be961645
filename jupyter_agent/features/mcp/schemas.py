"""A server's names and schemas, in a form and size that every provider takes.

One tool that a provider refuses would fail the whole request. So only the keywords that all of
them know are kept. The server still checks a call against its own schema.
"""

import hashlib
import json
import math
import re
from typing import Any

from ...agent.observations import plain, without_markers
from ...base.text import clipped

MAX_NAME = 64
MAX_DESCRIPTION = 1000
MAX_SCHEMA = 6000
MAX_ARGUMENTS = 200
MAX_CHOICES = 50
MAX_NODES = 2000
# Ever less depth, and ever shorter descriptions, until a schema fits.
_LIMITS = ((8, 400), (4, 200), (2, 100), (1, 100), (1, 0))
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")

Json = dict[str, Any]


def tool_name(server: str, tool: str) -> str:
    """The name depends on no other tool, so a rule or an approval never passes to another."""
    name = f"mcp__{server}__{tool}"
    is_ambiguous = "__" in f"{server}_"
    return _fitted(name, json.dumps([server, tool]) if is_ambiguous else "")


def _fitted(name: str, identity: str = "") -> str:
    if not identity and re.fullmatch(rf"[A-Za-z0-9_-]{{1,{MAX_NAME}}}", name):
        return name
    digest = hashlib.sha256(ascii(identity or name).encode()).hexdigest()[:6]
    kept, room = re.sub(r"[^A-Za-z0-9_-]", "_", name), MAX_NAME - len(digest) - 1
    if len(kept) > room:  # The end says what the tool does.
        kept = kept[: room // 3] + kept[room // 3 - room :]
    return f"{kept}_{digest}"


def bounded(text: object, limit: int) -> str:
    """One line, without the invisible characters in which instructions can hide."""
    words = plain(text).split() if isinstance(text, str) else ()
    line = without_markers("".join(filter(str.isprintable, " ".join(words)[: 2 * limit])))
    return clipped(line, limit)


def parameters_of(schema: Json) -> tuple[Json, dict[str, str]]:
    """The schema for the model, and the server's own name for each argument in it."""
    for depth, words in _LIMITS:
        top = _Simplifier(schema, words).top(depth)
        if len(json.dumps(top)) <= MAX_SCHEMA:
            break
    required = top.get("required", [])
    properties: Json = top["properties"]
    while len(json.dumps(properties)) > MAX_SCHEMA:
        optional = [name for name in properties if name not in required]
        del properties[(optional or list(properties))[-1]]
    fitted = {name: _fitted(name) for name in properties}
    parameters = {"type": "object", "properties": {fitted[n]: properties[n] for n in properties}}
    if required := [fitted[name] for name in required if name in fitted]:
        parameters["required"] = required
    return parameters, {ours: theirs for theirs, ours in fitted.items()}


class _Simplifier:
    def __init__(self, root: Json, words: int) -> None:
        self._root, self._words = root, words
        # References to references can unfold to any size.
        self._nodes_left = MAX_NODES

    def top(self, depth: int) -> Json:
        """Providers take only a plain object here, so alternatives are pooled."""
        node, inside = self._resolved(self._root, ())
        properties = _mapping(node.get("properties"))
        for option in _options(node):
            offered = _mapping(self._resolved(option, inside)[0].get("properties"))
            properties = properties | {k: v for k, v in offered.items() if k not in properties}
        required = _as_list(node.get("required"))
        optional = [name for name in properties if name not in required]
        left_out = set(optional[MAX_ARGUMENTS:])
        pooled = {"properties": {k: v for k, v in properties.items() if k not in left_out}}
        return {"properties": {}} | self._members(node | pooled, depth, inside)

    def _simple(self, given: object, depth: int, inside: tuple[str, ...]) -> Json:
        node, inside = self._resolved(given, inside)
        kinds = [kind for kind in _TYPES if kind in _as_list(node.get("type"))]
        kinds = [kind for kind in kinds if kind != "null"] or kinds
        if not kinds and ("properties" in node or "items" in node):
            kinds = ["object" if "properties" in node else "array"]
        options = _options(node) or [{"type": kind} for kind in kinds[1:] and kinds]
        if options and "properties" not in node and depth >= 0:
            shared: Json = {key: node[key] for key in ("items", "enum") if key in node}
            shared |= {"type": kinds[0]} if kinds else {}
            forms = [self._simple(shared | _mapping(o), depth - 1, inside) for o in options[:20]]
            forms = [form for form in forms if form.get("type") != "null"] or forms
            return (forms[0] if len(forms) == 1 else {"anyOf": forms}) | self._remarks(node)
        simple: Json = {"type": kinds[0]} if kinds else {}
        if kinds[:1] == ["array"]:
            simple["items"] = self._simple(node.get("items"), depth, inside) if depth > -3 else {}
        elif kinds[:1] == ["object"] and depth > 0:
            simple |= self._members(node, depth, inside)
        return simple | self._remarks(node)

    def _members(self, node: Json, depth: int, inside: tuple[str, ...]) -> Json:
        given = _mapping(node.get("properties"))
        properties = {name: self._simple(part, depth - 1, inside) for name, part in given.items()}
        required = [name for name in properties if name in _as_list(node.get("required"))]
        return {k: v for k, v in {"properties": properties, "required": required}.items() if v}

    def _remarks(self, node: Json) -> Json:
        remarks = {key: node[key] for key in ("minimum", "maximum") if _is_number(node.get(key))}
        default = node.get("default")
        if isinstance(default, bool) or _is_number(default) or _is_short(default):
            remarks["default"] = default
        hints = [f"{key}: {node[key]}" for key in ("format", "pattern") if _is_short(node.get(key))]
        choices = [node["const"]] if "const" in node else _as_list(node.get("enum"))
        choices = [choice for choice in choices if choice is not None]
        if 0 < len(choices) <= MAX_CHOICES and all(map(_is_short, choices)):
            remarks |= {"type": "string", "enum": choices}
        elif choices:  # Some providers take only texts as choices.
            hints.append(f"one of: {json.dumps(choices[:MAX_CHOICES])[1:-1]}")
        parts = [bounded(node.get("description"), self._words), *hints] if self._words else []
        if description := bounded("; ".join(filter(None, parts)), 2 * self._words):
            remarks["description"] = description
        return remarks

    def _resolved(self, given: object, inside: tuple[str, ...]) -> tuple[Json, tuple[str, ...]]:
        """With its `$ref` and `allOf` written out. `inside` are the references on the way here."""
        node = dict(_mapping(given))
        self._nodes_left -= 1
        if self._nodes_left < 0 or len(inside) > 30:
            return {}, inside
        parts = _as_list(node.pop("allOf", None))
        if isinstance(reference := node.pop("$ref", None), str):
            parts = [{"type": "object"} if reference in inside else self._at(reference), *parts]
        inside = (*inside, str(reference))
        within = inside
        for part in parts:
            base, passed = self._resolved(part, inside)
            within = tuple(dict.fromkeys([*within, *passed]))
            merged = base | node
            if "properties" in merged:
                inherited = _mapping(base.get("properties"))
                merged["properties"] = inherited | _mapping(node.get("properties"))
            merged["required"] = _as_list(base.get("required")) + _as_list(node.get("required"))
            node = merged
        return node, within

    def _at(self, reference: str) -> object:
        """Only within the schema: nothing is fetched."""
        node: object = self._root if reference.startswith("#") else None
        for key in reference.split("/")[1:]:
            node = _mapping(node).get(key.replace("~1", "/").replace("~0", "~"))
        return node


def _options(node: Json) -> list[Any]:
    return _as_list(node.get("anyOf")) + _as_list(node.get("oneOf"))


def _mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_short(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= 100 and value.isprintable()
