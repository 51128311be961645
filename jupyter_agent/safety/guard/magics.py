"""The effects of IPython's magics and `!` lines."""

import re
import shlex
from collections.abc import Callable
from typing import Any

from ...code.source import timed_code
from .. import feature_hooks
from .findings import Findings
from .places import running
from .values import text

_PROGRAMS = {"pip", "uv", "conda", "mamba", "micromamba", "rm", "rmdir", "mv", "cp", "mkdir"}
_PROGRAMS |= {"cat", "ls", "ll", "less", "more", "man"}
_SHELLS = {"sx", "system", "sc", "!", "bash", "sh"}
_INTERPRETERS = {"script", "perl", "ruby", "python", "python2", "python3", "pypy"}
_RUN_PYTHON = {"time", "timeit", "capture", "prun", "debug"}
_VARIABLE = re.compile(r"\{([^{}]+)\}|\$(\w+)")


def check(
    name: str, line: str, body: str, found: Findings, look_up: Callable[[str], Any]
) -> str | None:
    """Notes the magic's own effects. Returns the Python that it would run, if any."""
    if name in _RUN_PYTHON:
        return body or timed_code(line)
    if any(hook(name, line, body, found, look_up) for hook in feature_hooks.named("check_magic")):
        return None

    def expand(field: re.Match[str]) -> str:
        value = look_up(field[1] or field[2])
        return text(value) if isinstance(value, str | int) else field[0]

    line = _VARIABLE.sub(expand, line)
    if name in _SHELLS:
        found.add(running(body or line), audited=False)
    elif name in _PROGRAMS or name in _INTERPRETERS:
        found.add(running(f"{name} {line}".strip() + f"\n{body}"), audited=False)
    elif name == "sql":
        found.run_sql(body or line, None)
    elif name in ("writefile", "file", "save"):
        found.write(_first_word(line))
    elif name == "cd":
        found.folder = found.path(_first_word(line)) or found.folder
    elif name == "run":
        return found.script(_first_word(line))
    return None


def _first_word(line: str) -> str | None:
    try:
        return next((word for word in shlex.split(line) if not word.startswith("-")), None)
    except ValueError:
        return None
