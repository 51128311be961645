"""What R code does outside its memory, going by the names of the functions that it calls."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from .r import HOLE, NO_FILE, TAKES_FUNCTION, TEMPORARY, Call, Code

Kind = Literal["read", "write", "delete", "run", "install", "connect", "sql", "enter", "evaluate"]

_PATH = ("file", "path", "filename", "con", "sink", "description", "destfile", "dsn")
_DEVICES = "png|jpeg|bmp|tiff|pdf|svg|postscript|cairo_pdf|svglite"
#: Patterns of names; what they do; the position and the names of the argument that it is done to.
_FUNCTIONS: list[tuple[str, Kind, int | None, tuple[str, ...]]] = [
    ("system|system2|shell|pipe|Rscript|exec_wait|exec_internal", "run", 0, ("command",)),
    (r"makeCluster|makePSOCKcluster|browseURL|shell\.exec|pskill", "run", None, ()),
    (r"(install|remove|update)\.packages|install_\w+|pkg_install|p_load", "install", 0, ("pkgs",)),
    (r"unlink|file\.(remove|rename)|(file|dir)_(delete|move)", "delete", 0, ("x", "from", "path")),
    (r"file\.(copy|rename|symlink|link)|file_(copy|move)", "write", 1, ("to", "new_path")),
    (r"download\.file|curl_download", "write", 1, _PATH),
    (r"file\.(create|append)|save\.image|sink|ggsave|write_disk|Sys\.chmod", "write", 0, _PATH),
    (f"{_DEVICES}|zip|tar", "write", 0, (*_PATH, "zipfile", "tarfile")),
    (r"write([._]\w+|Lines|Bin|Char)?|fwrite|st_write|dput|dump", "write", 1, _PATH),
    (r"save(RDS|Widget|Workbook)", "write", 1, _PATH),
    (r"cat|save|capture\.output|dev\.(print|copy\w*)", "write", None, _PATH),
    ("unzip|untar", "write", None, ()),
    (r"read([._]\w+|RDS|Lines|Bin|Char)|fread|vroom|load|scan|dget|fromJSON", "read", 0, _PATH),
    (r"(sys\.)?source|file\.copy", "read", 0, (*_PATH, "from")),
    (r"url|download\.file|curl|curl_\w+|getURL|GET|POST|PUT|PATCH|DELETE", "connect", 0, ("url",)),
    (r"req_perform\w*|socketConnection|make\.socket|available\.packages", "connect", None, ()),
    (r"db(Execute|SendStatement|(Write|Append|Create|Remove)Table)", "sql", 1, ("statement",)),
    ("setwd", "enter", 0, ("dir",)),
    ("parse", "evaluate", None, ("text",)),
    ("str2lang|str2expression", "evaluate", 0, ()),
]
_OPENERS = ("file", "gzfile", "bzfile", "xzfile")
_INSTALLERS = ("BiocManager", "renv", "pak", "remotes", "devtools")
# Without a file, these write to the console or to nothing.
_NEEDS_NO_FILE = re.compile(r"write\..*|writeLines|cat|capture\.output|sink|dput|fwrite|dev\..*")
# Other names of the table are also those of variables and columns.
_WHEN_PASSED = re.compile(r"unlink|system2?|\w+\.(packages|remove|rename|copy|file)|write\.\w+")


@dataclass(frozen=True)
class Action:
    kind: Kind
    #: A path, an address, a command or code. None if the source doesn't show it.
    target: str | None
    function: str


def actions_of(code: Code) -> Iterator[Action]:
    passed = set(filter(_WHEN_PASSED.fullmatch, code.mentioned))
    for call in code.calls:
        yield from (action for action in _actions(call) if action.target != TEMPORARY)
        if TAKES_FUNCTION.fullmatch(call.name):
            passed.update(filter(None, [*call.positional[:2], *call.named.values()]))
    for name in sorted(passed):
        yield from _actions(Call(name, positional=[None, None]))


def _actions(call: Call) -> Iterator[Action]:
    if call.name in _OPENERS:
        yield from _opening(call)
    if call.package in _INSTALLERS and re.match("install|restore|update|pak", call.name):
        yield Action("install", None, call.name)
        return
    if call.package in ("processx", "callr") or "cmd" in call.named:
        yield Action("run", call.named.get("cmd"), call.name)
    for pattern, kind, position, names in _FUNCTIONS:
        if re.fullmatch(pattern, call.name):
            yield from _done_by(call, kind, position, names)


def _done_by(call: Call, kind: Kind, at: int | None, names: tuple[str, ...]) -> Iterator[Action]:
    if at and call.named.keys() & {"x", "object", "text", "from", "url", "conn"}:
        at -= 1
    target = call.argument(at, *names)
    if call.name == "file.remove":
        yield from (Action(kind, more, call.name) for more in call.positional[1:])
    elif call.name == "system2" and target and (call.positional[1:] or "args" in call.named):
        target = f"{target} {call.argument(1, 'args') or HOLE}"
    if target not in (NO_FILE, ""):
        yield Action(kind, target, call.name)
    elif kind == "write":
        is_given = call.named.keys() & set(names) or (at is not None and at < len(call.positional))
        if not is_given and not _NEEDS_NO_FILE.fullmatch(call.name):
            yield Action(kind, None, call.name)
    elif kind in ("run", "install", "connect", "sql"):
        yield Action(kind, None, call.name)


def _opening(call: Call) -> Iterator[Action]:
    """One that is opened without a mode may be written to later."""
    path, mode = call.argument(0, "description"), call.argument(1, "open")
    if path not in (NO_FILE, "", "stdin"):
        is_read = mode is not None and re.fullmatch("r[tb]?", mode)
        yield Action("read" if is_read else "write", path, call.name)
