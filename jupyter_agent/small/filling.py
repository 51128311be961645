"""`--returns` for a small model, which may only pick among the values that the code printed."""

import re
from typing import Any

MAX_CHOICES = 40

_NUMBER = re.compile(r"(?<![\w.-])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?![\w-])")


def narrowed(schema: Any, answer: str) -> Any:
    """The JSON schema, with each number and text held to those in the answer's output."""
    printed = re.search(r"(?s)```text\n(.*)\n```", answer)
    lines = printed[1].split("\n") if printed else answer.split("\n")[:1]
    parts = [
        part.strip() for line in lines for part in re.split(r"\s{2,}", line.split(": ", 1)[-1])
    ]
    written = [number for part in parts for number in _NUMBER.findall(part)]
    numbers = [int(text) if text.lstrip("-").isdecimal() else float(text) for text in written]
    quoted = [text for part in parts for text in re.findall(r"(?<!\w)'([^']+)'(?!\w)", part)]
    texts = [*quoted, *(part for part in parts if part and not part.endswith(":"))]
    choices: dict[str, list[Any]] = {
        "number": numbers,
        "integer": [int(number) for number in numbers if number % 1 == 0],
        "string": [text for text in texts if not _NUMBER.fullmatch(text)] or texts,
    }
    return _held_to(schema, {kind: [*dict.fromkeys(found)] for kind, found in choices.items()})


def _held_to(schema: Any, choices: dict[str, list[Any]]) -> Any:
    if isinstance(schema, list):
        return [_held_to(item, choices) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    if isinstance(kind, str) and choices.get(kind) and not {"enum", "const"} & schema.keys():
        return {"enum": choices[kind][:MAX_CHOICES]}
    inner = {key: _held_to(value, choices) for key, value in schema.items()}
    # Or it repeats an item until it is cut off.
    return {"maxItems": max(map(len, choices.values()))} | inner if kind == "array" else inner
