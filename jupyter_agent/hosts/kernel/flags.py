"""Reading the flags of `%%agent` and `%agent`, and recognising their cells."""

import argparse
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NoReturn

from ...agent.options import MODES, Flags
from ...base.errors import UsageError
from ...base.metadata import Cell, own_marker

USAGE = (
    f"%%agent [--model M] [--mode {'|'.join(MODES)}] [--data PATH]... [--max-steps N] "
    "[--timeout S] [--approve risky|all|none] [--privacy full|schema|local] [--critic] "
    "[--skill NAME] [--into NAME] [--returns CLASS] [--again] [--refresh]"
)
EXPORT_USAGE = (
    "%agent export OUT.{ipynb,py,html,md,pdf,docx,pptx} [--report] [--prune] [--keep CELL_ID]... "
    "[--verify] [--force]"
)
LOAD_USAGE = "%agent load PATH [--into NAME] [--sheet S]"


@dataclass(frozen=True)
class Prompt:
    text: str
    data: list[str] = field(default_factory=list)
    again: bool = False
    refresh: bool = False
    flags: Flags = field(default_factory=Flags)
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Load:
    path: str
    into: str
    sheet: str


class _Parser(argparse.ArgumentParser):
    def __init__(self, usage: str) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self._usage = usage

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. Usage: {self._usage}")

    def values(self, words: list[str], advice: str) -> dict[str, Any]:
        """`advice` is for a word that belongs to no flag."""
        known, unknown = self.parse_known_args(words)
        if unknown and unknown[0].startswith("-"):
            flags = re.findall(r"--[\w-]+", self._usage)
            near = get_close_matches(unknown[0].partition("=")[0], flags, n=2, cutoff=0.75)
            hint = f" (did you mean {' or '.join(near)}?)" if near else ""
            self.error(f"unknown flag {unknown[0]}{hint}")
        if unknown:
            self.error(f"{unknown[0]!r} belongs to no flag. {advice}")
        return vars(known)


def parse_prompt(line: str, body: str) -> Prompt:
    if not line.strip().startswith("-"):
        line, body = "", f"{line.strip()}\n{body}"  # The request starts on the first line.
    parser = _Parser(USAGE)
    parser.add_argument("--data", action="append", default=[])
    parser.add_argument("--mode", choices=MODES, default=MODES[0])
    for flag in ("--again", "--refresh", "--critic"):
        parser.add_argument(flag, action="store_true")
    for flag in ("--skill", "--into", "--returns"):
        parser.add_argument(flag, default="")
    for flag in ("--model", "--max-steps", "--timeout", "--approve", "--privacy"):
        parser.add_argument(flag)
    advice = "Quote a path that has spaces, and write the request on the lines below"
    values = parser.values(_words(line), advice)
    own = {name: values.pop(name) for name in ("data", "again", "refresh")}
    own["flags"] = Flags(**{name: values.pop(name) for name in vars(Flags())})
    return Prompt(body.strip(), **own, settings={k: v for k, v in values.items() if v is not None})


def parse_load(arguments: str) -> Load:
    parser = _Parser(LOAD_USAGE)
    parser.add_argument("path", metavar="PATH")
    for flag in ("--into", "--sheet"):
        parser.add_argument(flag, default="")
    advice = "Quote a path or a sheet that has spaces, and load each file in a cell of its own"
    return Load(**parser.values(_words(arguments), advice))


def parse_export(arguments: str) -> dict[str, Any]:
    """The output is named as on the command line, or without its `-o`."""
    from ...features.export.arguments import add_export_arguments

    add_export_arguments(parser := _Parser(EXPORT_USAGE))
    words = _words(arguments)
    words = ["-o", *words] if words and not words[0].startswith("-") else words
    values = parser.values(words, "Name the new file first, and quote a path that has spaces")
    return values | {"output": values["output"].expanduser()}


def is_load(source: str) -> bool:
    return (lone_command(source) or "").split()[:1] == ["load"]


def request_in(source: str) -> str:
    """The request of a `%%agent` cell, or "" for any other cell."""
    found = re.match(r"\s*%%agent(?!\S)(?:[ \t]+-[^\n]*)?(.*)", source, re.DOTALL)
    return found[1].strip() if found else ""


def prompts_in(cells: Iterable[Cell]) -> list[Cell]:
    """The `%%agent` cells that have not been undone."""
    return [c for c in cells if request_in(c["source"]) and not own_marker(c).get("undone")]


def lone_command(source: str) -> str | None:
    """What follows `%agent` in a cell that has nothing else but comments."""
    lines = [line.strip() for line in source.splitlines() if line.strip()[:1] not in ("", "#")]
    found = re.fullmatch(r"%agent\s+(.*)", lines[0]) if len(lines) == 1 else None
    return found[1] if found else None


def without_again(source: str) -> str:
    """Without any `--again` or `--refresh`, as one that stayed would make Run All ask anew."""
    flags = re.compile(r"[ \t]+--(?:again|refresh)(?!\S)")
    return re.sub(r"\A\s*%%agent[ \t]+-.*", lambda line: flags.sub("", line[0]), source)


def _words(line: str) -> list[str]:
    words = shlex.shlex(line, posix=True)
    words.whitespace_split = True
    words.escape = words.commenters = ""  # Windows paths have backslashes.
    try:
        return list(words)
    except ValueError:
        raise UsageError("A quote on the first line is never closed. Close it.") from None
