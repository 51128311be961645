"""The literals in a step's code: those that it only shows, and those that it computes with.

Shell and R code is first rewritten as Python that treats its literals in the same way. That Python
is never run, so it only has to separate what is shown from what is computed with.
"""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from ...code.source import UNPARSABLE, called_name
from .staleness import numbers_in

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

Literal = str | float
Names = dict[str, list[Literal]]

_SHOWS = {"print", "display", "pprint", "write"}
_WRAPS = {"str", "repr", "float", "int", "float64", "Decimal", "format", "join", "dumps", "dict"}
_WRAPS |= {"list", "tuple", "array", "Series", "DataFrame", "Markdown", "HTML", "to_string"}
_WRAPS |= {"get", "items", "values", "zip", "enumerate"}
_CUTS = {"head", "tail", "nlargest", "nsmallest", "most_common", "limit", "top_k"}
_LAYOUT = {"axis", "figsize", "decimals", "ndigits", "random_state", "seed", "ddof", "indent"}
_MAGIC = re.compile(r"(?m)^([ \t]*)(?:%%?time(?:it)? +(?=\w)|[%!][%A-Za-z].*)")
_SCRIPT_CELL = re.compile(r"\s*%%(R|bash|sh|script (?:bash|sh|pwsh|powershell))(?!\S)(.*)")
_SCRIPT_LINE = re.compile(r"(?m)^[ \t]*(?:!|%(R) )(.*)")
# Names that are built from each other could double at each line.
_MAX_LITERALS = 500
_UNREADABLE = (*UNPARSABLE, OverflowError)


@dataclass
class Literals:
    shown: list[Literal] = field(default_factory=list)
    parameters: set[float] = field(default_factory=set)
    cuts: set[float] = field(default_factory=set)
    """The 5 of `head(5)`: it explains "the 5 largest", and no other 5."""


def read_literals(source: str, names: Names) -> Literals:
    """`names` has the variables that hold nothing but literals, and is updated."""
    reader = _Reader(names)
    try:
        if cell := _SCRIPT_CELL.match(source):
            own = _read_script(cell[1], source[cell.end() :], reader.found)
            for listed in re.findall(r"-o +(\S+)", cell[2]):
                names |= {name: own.get(name, []) for name in listed.split(",")}
            return reader.found
        with warnings.catch_warnings(action="ignore"):
            body = _parse(source).body
        for statement in body:
            reader.visit(statement, shown=statement is body[-1])
        for language, line in _SCRIPT_LINE.findall(source):
            _read_script(language, line, reader.found)
    except _UNREADABLE:
        # Such as SQL: all that we know is that these numbers were put in.
        return Literals(parameters=set(numbers_in(source)))
    return reader.found


def _read_script(language: str, code: str, found: Literals) -> Names:
    """Returns the script's variables, which are separate from Python's."""
    reader = _Reader({})
    reader.found = found
    for statement in _from_r(code) if language == "R" else _from_shell(code):
        try:
            with warnings.catch_warnings(action="ignore"):
                for node in ast.parse(statement).body:
                    reader.visit(node, shown=True)
        except _UNREADABLE:
            found.parameters.update(numbers_in(statement))
            reader.names.pop(statement.partition("=")[0].strip(), None)
    return reader.names


def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError:
        return ast.parse(_MAGIC.sub(r"\1pass;", source))


class _Reader:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.found = Literals()

    def visit(self, node: ast.AST, shown: bool = False) -> list[Literal]:
        """The literals that come out of `node` as they went in."""
        match node:
            case ast.Constant(value=bool()):
                pass
            case ast.Constant(value=str(text)):
                return [text]
            case ast.Constant(value=int(number) | float(number)):
                return [float(number)]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return [-v for v in self.visit(operand) if isinstance(v, float)]
            case ast.Name(id=name):
                return self.names.get(name, [])
            case ast.Expr(value=value):
                literals = self.visit(value)
                self.found.shown += literals if shown else []
            case ast.Assign(targets=targets, value=value):
                self._bind(targets, self.visit(value))
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._bind([target], self.visit(value))
            case ast.AugAssign(target=target, value=value):
                self._use(self.visit(value))
                self._bind([target], [])
            case ast.For(target=target, iter=values, body=body):
                self._bind([target], self.visit(values))
                self._all(body)
            case ast.FormattedValue(value=value) | ast.Starred(value=value):
                return self.visit(value)
            case ast.JoinedStr(values=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts):
                return self._all(parts)
            case ast.Dict(keys=keys, values=parts):
                return self._all([*filter(None, keys), *parts])
            case ast.Subscript(value=value, slice=ast.Constant()):
                return self.visit(value)
            case ast.Slice():
                self.found.cuts |= {abs(n) for n in _numbers(self._children(node))}
            case ast.BinOp():
                return self._operation(node)
            case ast.Call():
                return self._call(node)
            case _:
                self._use(self._children(node))
        return []

    def _operation(self, node: ast.BinOp) -> list[Literal]:
        literals = self._children(node)
        if isinstance(node.op, ast.Add | ast.Mod) and any(isinstance(v, str) for v in literals):
            return literals
        if literals and isinstance(literals[0], str):  # A rule: "=" * 40.
            return []
        self._use([v for v in literals if v not in (1, 100)])
        return []

    def _call(self, node: ast.Call) -> list[Literal]:
        name = called_name(node)
        method = isinstance(node.func, ast.Attribute)
        owner = self.visit(node.func.value) if isinstance(node.func, ast.Attribute) else []
        if name == "round":
            return owner + self._all(node.args[: int(not method or len(node.args) > 1)])
        given = self._all([*node.args, *(k.value for k in node.keywords if k.arg not in _LAYOUT)])
        if name in _WRAPS:
            return owner + given
        if name in _SHOWS:
            self.found.shown += given
        elif name in _CUTS:
            self.found.cuts |= _numbers(given) or {5}
        elif name in ("append", "extend", "update") and isinstance(node.func, ast.Attribute):
            self._bind([node.func.value], owner + given)
        elif name not in _LAYOUT:
            self._use(given)
        return []

    def _bind(self, targets: list[ast.expr], literals: list[Literal]) -> None:
        for target in targets:
            if isinstance(target, ast.Name):
                self.names[target.id] = literals
            elif isinstance(target, ast.Tuple | ast.List):
                self._bind(target.elts, literals)
            else:
                self._use(literals + self._children(target))

    def _use(self, literals: list[Literal]) -> None:
        self.found.parameters |= _numbers(literals)

    def _children(self, node: ast.AST) -> list[Literal]:
        return self._all(list(ast.iter_child_nodes(node)))

    def _all(self, nodes: list[ast.AST] | list[ast.expr] | list[ast.stmt]) -> list[Literal]:
        return [literal for node in nodes for literal in self.visit(node)][:_MAX_LITERALS]


def _numbers(literals: list[Literal]) -> set[float]:
    return {n for v in literals for n in (numbers_in(v) if isinstance(v, str) else [v])}


def _from_shell(script: str) -> Iterator[str]:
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
            yield from _pipeline([given] if given else [])
        elif program == "for" and given[1:2] == ["in"]:
            yield f"{given[0]} = [{', '.join(map(_shell_values, given[2:]))}]"
        elif is_shown and code and re.fullmatch(r"python[\d.]*", program):
            yield code
        elif is_shown and code and program in ("R", "Rscript"):
            yield from _from_r(code)
        elif is_shown and code and program in ("bash", "sh"):
            yield from _from_shell(code)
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


def _from_r(code: str) -> Iterator[str]:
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
