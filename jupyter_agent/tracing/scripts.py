"""Shell and R code as the Python that treats its literals alike, for `literals` to read.

Nothing here is run, so it has only to tell what is shown from what is computed with.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import groupby

_HERE_DOCUMENT = re.compile(r"""(?ms)<<-?[ ]*['"]?(\w+)['"]?([^\n]*)\n(.*?)^\t*\1$""")
_SUBSTITUTION = re.compile(r"\$\(\([^()]*\)\)|\$\([^()]*\)|`[^`]*`")
_SHELL_TOKEN = re.compile(
    r"""\#[^\n]*|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|[^\s;&|()'"\\])++|\|\|?|[\n;&()]""", re.S
)
_SHELL_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)\}?")
_BEFORE_A_COMMAND = {"{", "}", "then", "else", "do", "time", "export", "local", "uv", "run", "env"}
_PASSES_ON = {"cat", "tee", "sort", "uniq", "column", "head", "tail"}
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_AWK_PRINT = re.compile(r"\bprintf?\b([^;}\n]*)")

_R_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\#[^\n]*|<<?-|[\w.]+|.""", re.S)
_R_WORDS = {"<-": "=", "<<-": "=", "$": ".", "^": "**", "data.frame": "DataFrame", "\n": " "}
_R_WORDS |= dict.fromkeys(["cat", "message", "writeLines"], "print")
_R_WORDS |= dict.fromkeys(["c", "paste", "paste0", "sprintf", "as.numeric", "tibble"], "list")


def from_shell(script: str) -> Iterator[str]:
    """Statements, of which some may not parse."""
    script = _HERE_DOCUMENT.sub(lambda found: f" <<< {shlex.quote(found[3])}{found[2]}", script)
    commands: list[list[str]] = [[]]
    for token in [*_SHELL_TOKEN.findall(script.replace("\\\n", " ")), "\n"]:
        if token == "|":
            commands.append([])
        elif token in ("\n", ";", "&", "||", "(", ")"):
            yield from _pipeline([words for words in commands if words])
            commands = [[]]
        elif not token.startswith("#") and (commands[-1] or token not in _BEFORE_A_COMMAND):
            commands[-1].append("".join(shlex.split(token)))


def _pipeline(commands: list[list[str]]) -> Iterator[str]:
    for place, words in enumerate(commands):
        program, given = words[0].rpartition("/")[2], words[1:]
        is_shown = all(later[0] in _PASSES_ON for later in commands[place + 1 :])
        marks = [at for at, word in enumerate(given[:-1]) if word in ("-c", "-e", "<<<")]
        code = "\n".join(given[at + 1] for at in marks)
        if assigned := re.fullmatch(r"(?s)([A-Za-z_]\w*)=(.*)", words[0]):
            yield f"{assigned[1]} = [{_shell_values(assigned[2])}]"
            yield from _pipeline([given] * bool(given))
        elif program == "for" and given[1:2] == ["in"]:
            yield f"{given[0]} = [{', '.join(map(_shell_values, given[2:]))}]"
        elif is_shown and code and re.fullmatch(r"python[\d.]*", program):
            yield code
        elif is_shown and code and program in ("R", "Rscript"):
            yield from from_r(code)
        elif is_shown and code and program in ("bash", "sh"):
            yield from from_shell(code)
        elif is_shown and program.endswith("awk"):
            text = re.sub(r"\$\d+", "field", " ".join(given))
            yield from (f"print({values})" for values in _AWK_PRINT.findall(text))
            yield f"use({_AWK_PRINT.sub('', text)!r})"
        else:
            prints = program.lower() in ("echo", "printf", "write-output", "write-host")
            shows = is_shown and (prints or (program in _PASSES_ON and bool(code)))
            yield f"{'print' if shows else 'use'}({', '.join(map(_shell_values, given))})"


def _shell_values(word: str) -> str:
    if _NUMBER.fullmatch(word):
        return word
    used = [f"use({inner!r})" for inner in _SUBSTITUTION.findall(word)]
    text = _SUBSTITUTION.sub("{}", word).replace("\\n", "\n").replace("\\t", "\n")
    return ", ".join([repr(_SHELL_VARIABLE.sub("{}", text)), *_SHELL_VARIABLE.findall(text), *used])


def from_r(code: str) -> Iterator[str]:
    """Statements, of which some may not parse."""
    depth = 0

    def is_between(token: str) -> bool:
        nonlocal depth
        depth += (token in ("(", "[")) - (token in (")", "]"))
        return depth <= 0 and token in ("\n", ";", "{", "}")

    tokens = (token for token in _R_TOKEN.findall(code) if not token.startswith("#"))
    for is_gap, statement in groupby(tokens, is_between):
        if not is_gap:
            yield "".join(map(_r_word, statement)).strip()


def _r_word(token: str) -> str:
    if token in _R_WORDS:
        return _R_WORDS[token]
    return token.replace(".", "_") if token[0].isalpha() else re.sub(r"^(\d+)L$", r"\1", token)
