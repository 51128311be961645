"""The first line of a `%%agent` cell."""

import argparse
import re
import shlex
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NoReturn

from ..errors import UsageError

USAGE = "%%agent [--model M] [--data PATH]... [--max-steps N] [--timeout S] [--again]"
_FLAGS = re.findall(r"--[\w-]+", USAGE)


@dataclass(frozen=True)
class Prompt:
    text: str
    data: list[str]
    again: bool
    settings: dict[str, Any]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. Usage: {USAGE}")


def parse_prompt(line: str, body: str) -> Prompt:
    if not line.strip().startswith("-"):
        line, body = "", f"{line.strip()}\n{body}"  # The request starts on the first line.
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("--data", action="append", default=[])
    parser.add_argument("--again", action="store_true")
    for flag in ("--model", "--max-steps", "--timeout"):
        parser.add_argument(flag)
    known, unknown = parser.parse_known_args(_words(line))
    if unknown and unknown[0].startswith("-"):
        near = get_close_matches(unknown[0].partition("=")[0], _FLAGS, n=1, cutoff=0.75)
        parser.error(f"unknown flag {unknown[0]}" + (f" (did you mean {near[0]}?)" if near else ""))
    if unknown:
        parser.error(
            f"{unknown[0]!r} belongs to no flag. Quote a path that has spaces, "
            "and write the request on the lines below"
        )
    values = vars(known)
    data, again = values.pop("data"), values.pop("again")
    return Prompt(body.strip(), data, again, {k: v for k, v in values.items() if v is not None})


def request_in(source: str) -> str:
    """The request of a `%%agent` cell, or "" for any other cell."""
    found = re.match(r"\s*%%agent(?!\S)(?:[ \t]+-[^\n]*)?(.*)", source, re.DOTALL)
    return found[1].strip() if found else ""


def lone_command(source: str) -> str | None:
    """What follows `%agent` in a cell that has nothing else but comments."""
    lines = [line.strip() for line in source.splitlines() if line.strip()[:1] not in ("", "#")]
    found = re.fullmatch(r"%agent\s+(.*)", lines[0]) if len(lines) == 1 else None
    return found[1] if found else None


def without_again(source: str) -> str:
    return re.sub(r"\A(\s*%%agent(?=[ \t]+-)[^\n]*?)[ \t]+--again(?=\s|$)", r"\1", source)


def _words(line: str) -> list[str]:
    words = shlex.shlex(line, posix=True)
    words.whitespace_split = True
    words.escape = words.commenters = ""  # Windows paths have backslashes.
    try:
        return list(words)
    except ValueError:
        raise UsageError("A quote on the first line is never closed. Close it.") from None
