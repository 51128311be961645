"""Reading R without running it: a magic's first line, the calls, and what they do outside memory.

This is no parser: it pairs brackets, and follows texts through variables and `paste0`. What a call
does is judged by the name of its function.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

_OPTION = re.compile(
    r"\s*(?:(?:-n|--noreturn|--noisolation)(?!\S)"
    r"|(--[a-z][a-z-]*(?=[\s=])|-[iowhpburcd])[\s=]*(\S+))"
)
_IN_CELL = re.compile(r"(?m)^[ \t]*(?:([\w, ]+?) *= *)?%%?(R|Rpush|Rpull|Rget)(?!\S)(.*)")

#: In a text, a part that is known only when the code runs.
HOLE = "…"
#: Stands for any name that `tempfile` makes up.
TEMPORARY = "\0temporary"
#: Stands for the console or a connection.
NO_FILE = "\0no file"
MAX_TEXT = 5000
_TAKES_FUNCTION = re.compile(r"\w*apply|[ip]?(map|walk)\w*|Map|Reduce|do\.call|match\.fun|get|exec")

_TOKEN = re.compile(
    r"""\#[^\n]*
      | [rR](?P<quote>["'])(?P<dashes>-*)[(\[{](?P<raw>.*?)(?:[)\]}](?P=dashes)(?P=quote)|\Z)
      | "(?P<double>(?:[^"\\]|\\.)*)"? | '(?P<single>(?:[^'\\]|\\.)*)'?
      | `(?P<ticked>[^`]*)`? | (?P<word>[\w.]+)
      | (?P<sign><<-|->>|<-|->|:::?|[=!<>:]=|\|>|%[^%\n]*%|\n|\S)""",
    re.VERBOSE | re.DOTALL,
)
_LEFTWARD, _RIGHTWARD = ("<-", "<<-", "=", ":=", "%<>%"), ("->", "->>")
_PIPES = ("|>", "%>%", "%T>%", "%<>%")
_JOINERS = {"paste0": "", "paste": " ", "file.path": "/", "path.expand": "", "normalizePath": ""}
_CONNECTIONS = ("stdout", "stderr", "textConnection", "nullfile", "file", "gzfile", "pipe")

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


@dataclass
class Magic:
    #: From R's name to Python's expression, which is a name or an attribute of one.
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    #: Python's functions for converting and showing.
    helpers: list[str] = field(default_factory=list)
    code: str = ""


def read_magic(name: str, line: str, body: str) -> Magic:
    magic, given = Magic(), list[str]()
    while option := _OPTION.match(line):
        line = line[option.end() :]
        if option[1] in ("-i", "--input"):
            given += option[2].split(",")
        elif option[1] in ("-o", "--output"):
            magic.outputs += option[2].split(",")
        elif option[1] in ("-c", "--converter", "-d", "--display"):
            magic.helpers.append(option[2])
    if name == "Rpush":
        given += line.split()
    elif name == "Rpull":
        magic.outputs += line.split()
    else:
        magic.code = f"{line.strip()}{body}"
    magic.inputs = {one.partition("=")[0]: one.rpartition("=")[2] for one in given}
    return magic


def read_cell(source: str) -> Magic:
    line, _, body = source.lstrip().removeprefix("%%R").partition("\n")
    return read_magic("R", line, f"\n{body}")


def names_from_r(source: str) -> set[str]:
    """The Python variables that a cell's R magics set."""
    names = set[str]()
    for targets, name, line in _IN_CELL.findall(source):
        names.update(re.findall(r"\w+", targets), read_magic(name, line, "").outputs)
    return names


def is_r_cell(source: str) -> bool:
    return re.match(r"\s*%%R(?!\S)", source) is not None


@dataclass
class Call:
    """An argument that is no known text is None."""

    name: str
    package: str = ""
    positional: list[str | None] = field(default_factory=list)
    named: dict[str, str | None] = field(default_factory=dict)

    def argument(self, position: int | None, *names: str) -> str | None:
        """`NO_FILE` if it is left out. Pass only the position that it has after named ones."""
        for name in names:
            if name in self.named:
                return self.named[name]
        if position is not None and position < len(self.positional):
            return self.positional[position]
        return NO_FILE


@dataclass
class Code:
    #: Inner ones first.
    calls: list[Call] = field(default_factory=list)
    #: Names that are handed on and may be called later, as in `sapply(files, unlink)`.
    mentioned: set[str] = field(default_factory=set)
    assigns: bool = False


@dataclass
class _Token:
    kind: str  # "text", "word", "sign", or "value" for what stood in brackets.
    text: str | None
    package: str = ""


@dataclass
class _Brackets:
    call: Call | None
    is_block: bool
    tokens: list[_Token] = field(default_factory=list)


def read_code(source: str, texts: Mapping[str, str] | None = None) -> Code:
    """`texts` has the variables whose values are known."""
    return _Reader(dict(texts or {})).read(source)


class _Reader:
    def __init__(self, texts: dict[str, str]) -> None:
        self._texts: dict[str, str | None] = dict(texts)
        self._code = Code()
        self._open = [_Brackets(None, is_block=True)]

    def read(self, source: str) -> Code:
        for found in _TOKEN.finditer(source):
            if found["sign"]:
                self._sign(found["sign"])
            elif found["word"] or found["ticked"]:
                self._word(found["word"] or found["ticked"])
            elif not found[0].startswith(("#", "`")):
                text = re.sub(r"(?s)\\(.)", r"\1", found["double"] or found["single"] or "")
                self._open[-1].tokens.append(_Token("text", found["raw"] or text))
        while len(self._open) > 1:
            self._close()
        self._end_part()
        return self._code

    def _word(self, name: str) -> None:
        tokens, package = self._open[-1].tokens, ""
        if len(tokens) > 1 and _is_sign(tokens[-1], "::", ":::"):
            package = tokens[-2].text or ""
            del tokens[-2:]
        tokens.append(_Token("word", name, package))

    def _sign(self, sign: str) -> None:
        here = self._open[-1]
        goes_on = bool(here.tokens) and here.tokens[-1].kind == "sign"
        if sign in ("(", "[", "{"):
            self._open.append(_Brackets(self._called() if sign == "(" else None, sign == "{"))
        elif sign in (")", "]", "}") and len(self._open) > 1:
            self._close()
        elif sign in (",", ";") or (sign == "\n" and here.is_block and not goes_on):
            self._end_part()
        elif sign != "\n":
            here.tokens.append(_Token("sign", sign))

    def _called(self) -> Call | None:
        tokens = self._open[-1].tokens
        if not tokens or tokens[-1].kind not in ("word", "text"):
            return None
        function = tokens.pop()
        call = Call(function.text or "", function.package)
        if tokens and _is_sign(tokens[-1], *_PIPES):
            is_alone = len(tokens) == 2 or (len(tokens) > 2 and _is_sign(tokens[-3], *_LEFTWARD))
            call.positional.append(self._value(tokens[-2:-1]) if is_alone else None)
        return call

    def _close(self) -> None:
        self._end_part()
        call = self._open.pop().call
        if call and call.name not in ("if", "for", "while", "function"):
            self._code.calls.append(call)
        self._open[-1].tokens.append(_Token("value", _result(call) if call else None))

    def _end_part(self) -> None:
        """An argument or a statement is whole."""
        here = self._open[-1]
        tokens, here.tokens = here.tokens, []
        if not tokens:
            return
        call, name = here.call, None
        if not here.is_block and len(tokens) > 1 and _is_sign(tokens[1], "="):
            name, tokens = tokens[0].text or "", tokens[2:]
        value = self._value(tokens)
        self._assign(tokens)
        if call and call.name in ("for", "function") and (name or tokens):
            self._texts[name or tokens[0].text or ""] = None
            self._code.assigns = True
        elif call and name is not None:
            call.named[name] = value
        elif call:
            call.positional.append(value)
        is_passed = call and len(tokens) == 1 and _TAKES_FUNCTION.fullmatch(call.name)
        is_handed_on = len(tokens) > 1 and _is_sign(tokens[-2], *_LEFTWARD, *_PIPES)
        if (is_passed or is_handed_on) and tokens[-1].kind == "word":
            self._code.mentioned.add(tokens[-1].text or "")

    def _assign(self, tokens: list[_Token]) -> None:
        for at, token in enumerate(tokens):
            if _is_sign(token, *_LEFTWARD, *_RIGHTWARD):
                self._code.assigns = True
                is_leftward = token.text in _LEFTWARD
                targets = tokens[:at] if is_leftward else tokens[at + 1 :]
                # In a branch, a loop or a function, it may not be the value that is used.
                is_sure = len(self._open) == 1 and len(targets) == 1 and token.text != "%<>%"
                value = self._value(tokens[at + 1 :] if is_leftward else tokens[:at])
                for target in targets:
                    name = target.text or ""
                    is_first = name not in self._texts and len(targets) == 1
                    self._texts[name] = value if is_sure or is_first else None

    def _value(self, tokens: list[_Token]) -> str | None:
        if len(tokens) != 1 or tokens[0].kind == "sign":
            return None
        if tokens[0].kind != "word":
            return tokens[0].text
        return NO_FILE if tokens[0].text == "NULL" else self._texts.get(tokens[0].text or "")


def _is_sign(token: _Token, *signs: str) -> bool:
    return token.kind == "sign" and token.text in signs


def _result(call: Call) -> str | None:
    if call.name in _CONNECTIONS:
        return NO_FILE  # Opening it is what counts.
    if call.name in ("tempfile", "tempdir") or call.positional[:1] == [TEMPORARY]:
        return TEMPORARY if call.name in ("tempfile", "tempdir", *_JOINERS) else None
    parts = [HOLE if part is None or "\0" in part else part for part in call.positional]
    if call.name == "sprintf" and parts:
        return re.sub(r"%[-\d.]*[sdif]", HOLE, parts[0])
    if call.name not in _JOINERS:
        return None
    between = call.named.get("sep", _JOINERS[call.name])
    text = (HOLE if between is None else between).join(parts)
    return text if len(text) < MAX_TEXT else None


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
        if _TAKES_FUNCTION.fullmatch(call.name):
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
