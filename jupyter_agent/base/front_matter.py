"""Markdown files that start with YAML between `---` lines, as skills and sub-agents are."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_BYTES = 200_000

_PARTS = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$\n?(.*)", re.DOTALL | re.MULTILINE)
_PROSE = re.compile(
    r"""(?m)^((?:description|argument-hint|compatibility|when_to_use): +)([^\s"'|>].*(?:\n .*)*)"""
)


class BrokenFileError(Exception):
    def __init__(self, path: Path, line: int, fault: str) -> None:
        super().__init__(f"{path}, line {line}: {fault}")


@dataclass(frozen=True)
class Declaration:
    path: Path
    fields: Mapping[str, Any]
    body: str
    #: The line number of each field, and of the body's first line.
    lines: Mapping[str, int]
    body_line: int

    def fault(self, field: str, text: str) -> BrokenFileError:
        return BrokenFileError(self.path, self.lines.get(field, 1), text)

    def text(self, field: str, *, required: bool = False) -> str:
        value = self.fields.get(field) or ""
        if not isinstance(value, str) or (required and not value.strip()):
            raise self.fault(field, f"{field} must be given, as text.")
        return value.strip()

    def words(self, field: str) -> list[str]:
        """A list, or one text with commas."""
        value = self.fields.get(field) or []
        items = value.split(",") if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(i, str | int) for i in items):
            raise self.fault(field, f"{field} must be a list of words, such as [one, two].")
        return [word for item in items if (word := str(item).strip())]


def read_declaration(path: Path, *, lenient: bool = False) -> Declaration:
    """`lenient` accepts what other tools accept: no fields, and prose without quotes."""
    text = _text_of(path)
    if lenient and not text.lstrip().startswith("---"):
        return Declaration(path, {}, text.rstrip(), {}, 1)
    found = _PARTS.match(text)
    if not found:
        raise BrokenFileError(path, 1, "it must start with its fields, between two --- lines.")
    try:
        return _declared(path, found[1], found[2])
    except BrokenFileError:
        if not lenient:
            raise
    quoted = _PROSE.sub(_with_quotes, found[1])
    return _declared(path, quoted if quoted.strip() else "{}" + quoted, found[2])


def _with_quotes(field: re.Match[str]) -> str:
    """Keeps the line breaks, so that errors have the right line numbers."""
    name, prose = field.groups()
    return name + json.dumps(" ".join(prose.split()), ensure_ascii=False) + "\n" * prose.count("\n")


def _declared(path: Path, head: str, body: str) -> Declaration:
    import yaml

    try:
        loader = yaml.SafeLoader(head)
        node = loader.get_single_node()
        fields = node and loader.construct_document(node)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 2
        fault = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise BrokenFileError(path, line, f"the YAML can't be read: {fault}.") from None
    if node is None or not isinstance(fields, dict):
        raise BrokenFileError(path, 2, "write each field as `name: value`.")
    lines = {str(key.value): key.start_mark.line + 2 for key, _ in node.value}
    return Declaration(path, fields, body.rstrip(), lines, head.count("\n") + 3)


def _text_of(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise BrokenFileError(path, 1, f"it must be a file of up to {MAX_BYTES:,} bytes.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise BrokenFileError(path, 1, f"it can't be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise BrokenFileError(path, line, "it is not UTF-8. Save it as that.") from None
