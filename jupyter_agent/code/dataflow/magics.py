"""Magics, `!` lines, and code that is given as text."""

import re
from typing import TYPE_CHECKING

from ..source import names_in, parse_cell, timed_code
from . import libraries, storage
from .state import SETTINGS
from .values import HOLE, NOTHING, Call, Value, new, reach

if TYPE_CHECKING:
    from .cells import Reader

_TIMERS = ("time", "timeit", "prun", "memit", "lprun")
_SHELLS = ("bash", "sh", "script", "system", "sx", "sc", "python", "python3", "cmd")
_COMMANDS = ("ls", "ll", "cat", "mkdir", "rm", "cp", "mv", "rmdir", "pip", "conda", "mamba", "uv")
_SETTINGS = ("load_ext", "reload_ext", "autoreload", "aimport", "config", "precision", "xmode")
_PLACES = ("cd", "pushd", "popd", "env", "set_env")
_SHOWING = (
    *("agent", "html", "HTML", "markdown", "latex", "svg", "javascript", "js", "pwd", "lsmagic"),
    *("pinfo", "pinfo2", "pdoc", "psource", "history", "magic", "watermark", "load", "autosave"),
)


def run_text(reader: "Reader", source: str) -> Value:
    tree = parse_cell(source.strip("\n") if "\n" in source.strip() else source.strip())
    if tree is None:
        guess(reader, source)
        return NOTHING
    in_cell, reader.in_cell = reader.in_cell, False
    try:
        return reader.block(tree.body)
    finally:
        reader.in_cell = in_cell


def guess(reader: "Reader", source: str) -> None:
    """For code in another language or version: each name in it may be read, changed or bound."""
    state = reader.state
    for word in dict.fromkeys(re.findall(r"\w+", source)):
        if word in state.top.names:
            state.change(reach(reader.load(word)), sure=False)
    targets = r"(?m)^([\w \t,()]+?)(?:=(?!=)|<<|<-)|\b(?:def|class|as|for|import|-o) +([\w, ]+)"
    bound = re.findall(r"[^\W\d]\w*", " ".join(map(" ".join, re.findall(targets, source))))

    def bind() -> None:
        for name in bound:
            reader.bind(name, new("any"))

    state.perhaps(bind)
    storage.look(state, None)
    libraries.may_draw(state)


def shell_method(reader: "Reader", call: Call) -> Value:
    texts = [value.text for value in call.positional]
    match call.name, texts:
        case "system" | "getoutput", [str(command)]:
            return _shell(reader, command)
        case "run_line_magic", [str(name), str(line)]:
            return _magic(reader, name, line, "")
        case "run_cell_magic", [str(name), str(line), str(body)]:
            return _magic(reader, name, line, body)
        case "magic", [str(text)]:
            name, _, line = text.lstrip("%").partition(" ")
            return _magic(reader, name, line, "")
    reader.state.do_anything()
    return new("any")


def _magic(reader: "Reader", name: str, line: str, body: str) -> Value:
    state = reader.state
    if name in _TIMERS:
        return _timed(reader, name, f"{timed_code(line)}\n{body}")
    if name in ("R", "Rpush", "Rpull", "Rget"):
        from . import r

        return r.run_magic(reader, name, line, body)
    if name == "capture":
        run_text(reader, body)
        for word in re.findall(r"(?<!\S)\w+", line):
            reader.bind(word, new("library"))
    elif name in ("writefile", "file"):
        storage.write(state, re.sub(r"^(-a|--append)\s+", "", _expand(reader, line)).strip("'\" "))
    elif name in _SHELLS:
        for word in re.findall(r"--(?:out|err)[ =](\w+)", line):
            reader.bind(word, NOTHING)
        return _shell(reader, body or line)
    elif name in _COMMANDS:
        return _shell(reader, f"{name} {line}")
    elif name in ("matplotlib", "pylab"):
        state.inline = "inline" in line
        state.change_hidden(libraries.STYLE)
        if name == "pylab":
            state.star_imports.add("pylab")
            for alias, path in [("np", "numpy"), ("plt", "matplotlib.pyplot")]:
                reader.bind(alias, Value(path=path))
            state.change_hidden(SETTINGS)
    elif name in _SETTINGS or name in _PLACES:
        _expand(reader, line)
        if name in _PLACES:
            storage.look(state, HOLE)
        if line.strip() != "jupyter_agent":  # Only prompts need it, and they do nothing.
            state.change_hidden(SETTINGS)
    elif name in ("who", "whos", "who_ls"):
        state.read_anything()
    elif name in ("pinfo", "pinfo2"):
        word = re.split(r"\W", line.strip())[0]
        return reader.load(word) if word in state.top.names else NOTHING
    elif name not in _SHOWING:
        if name == "run" and line.split():
            storage.read(state, next((w for w in line.split() if not w.startswith("-")), None))
        state.do_anything()
        return new("any")
    return NOTHING


def _timed(reader: "Reader", name: str, source: str) -> Value:
    if name != "timeit":
        return run_text(reader, source)
    reader.state.facts.traits.clock = True
    reader.state.perhaps(lambda: run_text(reader, source))  # What it binds is its own.
    return new("library")


def _expand(reader: "Reader", line: str) -> str:
    """IPython puts in the values of `$name` and `{expression}`, where it has them."""

    def value(match: re.Match[str]) -> str:
        known = {*reader.state.top.names, *reader.scope.names}
        if known.isdisjoint(names_in(parse_cell(match[1] or match[2]))):
            return HOLE
        return run_text(reader, match[1] or match[2]).text or HOLE

    return re.sub(r"\$(\w+)|\$?\{([^{}\n]+)\}", value, line)


def _shell(reader: "Reader", command: str) -> Value:
    state = reader.state
    command = _expand(reader, command)
    state.facts.shows = True
    for piece in re.split(r"&&|[|;\n]", command):
        program, *words = piece.split() or ["echo"]
        if re.search(r"\b(pip3?|conda|mamba|uv|apt|apt-get)\b", piece):
            if re.search(r"\b(install|uninstall|add|update)\b", piece):
                state.change_hidden(SETTINGS)
            continue
        storage.look(state, None)
        state.facts.traits.clock |= program == "date"
        if program not in libraries.READING_COMMANDS and not program.startswith("#"):
            storage.write(state, None)
        for target in re.findall(r"(?<![\d&])>+\s*['\"]?([^\s&'\"]+)", piece):
            if target != "/dev/null":
                storage.write(state, target)
        if program in ("cat", "head", "tail", "wc") and ">" not in piece:
            for word in words:
                if "." in word:
                    storage.read(state, word.strip("'\""))
    return new("container")
