"""A skill's fixed steps: a Markdown file in which each fenced block is a tool call.

`$name` stands for an input, or for a variable that the steps make. A column or a text goes into
code as a literal, and the file is refused if that could land where it would be read as more.
"""

import ast
import json
import re
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from ...agent.messages import Message, ToolCall
from ...base.front_matter import BrokenFileError, Declaration, read_declaration
from ...code.source import as_python, find_all, parse_cell
from ...code.writing import free_name, text_code
from .. import hooks
from .inputs import SORTS, Input, read_inputs, sorts_of

FILE = "notebook-steps.md"
PREVIOUS = "previous"

_FIELDS = ("needs", "inputs", "makes", "scratch")
_FENCE = re.compile(r"(?ms)^(`{3,})([^`\n]*)\n(?:(.*?)^\1[ \t]*$)?")
_PLACE = re.compile(r"\$(\w+)")
_NO_PLACE = re.compile(r"(?!)()")
_CONDITION = re.compile(r"(\w+) is (not )?(\w+)")
_MARK = "__place__"


@dataclass(frozen=True)
class Step:
    tool: str
    arguments: Mapping[str, Any]
    #: An input, a sort of column or "given", and whether that must hold or must not.
    conditions: tuple[tuple[str, str, bool], ...]

    def call(self, names: Mapping[str, str], values: Mapping[str, Any]) -> str:
        """The arguments as JSON. `names` are those of variables, and `values` the rest."""
        if self.tool == "python":
            code = filled(self.arguments["code"], {**_literals(values), **names})
            return json.dumps({"code": code}, ensure_ascii=False)
        return json.dumps(_within(dict(self.arguments), names, values), ensure_ascii=False)


@dataclass(frozen=True)
class Steps:
    steps: tuple[Step, ...]
    inputs: Mapping[str, Input]
    makes: tuple[str, ...]
    #: Those of `makes` that are on the way to a result, and so are nobody's data.
    scratch: tuple[str, ...]
    #: The package to install for each module.
    needs: Mapping[str, str]

    def missing_packages(self) -> list[str]:
        return [package for module, package in self.needs.items() if not _is_installed(module)]

    def due(self, values: Mapping[str, Any], variables: Mapping[str, Any]) -> list[Step]:
        """Those whose conditions hold."""
        facts = {
            name: set() if value in (None, []) else {"given"} for name, value in values.items()
        }
        for name, one in self.inputs.items():
            if one.kind == "column" and values[name] is not None:
                facts[name] |= sorts_of(variables[values[one.frame]][values[name]])
        return [
            step
            for step in self.steps
            if all((sort in facts[name]) == must for name, sort, must in step.conditions)
        ]

    def names(self, values: Mapping[str, Any], taken: Collection[str]) -> dict[str, str]:
        """The frames, and a name for each new variable that overwrites none of the user's."""
        names = {name: values[name] for name, one in self.inputs.items() if one.kind == "frame"}
        for name in self.makes:
            names[name] = free_name(name, {*taken, *names.values()})
        return names


def filled(text: str, places: Mapping[str, str]) -> str:
    return _place_in(text).sub(lambda found: places.get(found[1], found[0]), text)


def is_shell_cell(code: str) -> bool:
    return re.match(r"\s*%%(bash|sh|script)(?!\S)", code) is not None


class Language(Protocol):
    """How a cell in a feature's language, such as R, is saved as a step."""

    PLACE: re.Pattern[str]

    def uses(self, source: str) -> Iterable[tuple[str, bool]]: ...

    def words_read(self, source: str) -> set[str]: ...

    def with_places(self, source: str, places: Collection[str]) -> list[str]: ...


def language_of(code: str) -> Language | None:
    return next(filter(None, (find(code) for find in hooks("skill_language"))), None)


def _place_in(code: str) -> re.Pattern[str]:
    if language := language_of(code):
        return language.PLACE
    return _NO_PLACE if is_shell_cell(code) else _PLACE  # The shell's `$name` is its own.


def read_steps(path: Path) -> Steps:
    file = read_declaration(path, lenient=True)
    if unknown := [str(name) for name in file.fields if name not in _FIELDS]:
        raise file.fault(unknown[0], f"{unknown[0]} is no field. They are: {', '.join(_FIELDS)}.")
    inputs, scratch = read_inputs(file), tuple(file.words("scratch"))
    makes = tuple(dict.fromkeys([*file.words("makes"), *scratch]))
    for name in makes:
        if not name.isidentifier() or name in inputs:
            field = "scratch" if name in scratch else "makes"
            raise file.fault(field, f"{name} must be a variable's name, and no input's.")
    needs = file.fields.get("needs")
    needs = needs if isinstance(needs, dict) else {name: name for name in file.words("needs")}
    if not all(isinstance(module, str) and module.isidentifier() for module in needs):
        raise file.fault("needs", "write each as `module: package`, as in `sklearn: scikit-learn`.")
    if not (steps := tuple(_steps(file, inputs, makes))):
        raise BrokenFileError(path, file.body_line, "it has no step. Begin each with ```python.")
    return Steps(steps, inputs, makes, scratch, {module: str(needs[module]) for module in needs})


class _StepError(Exception):
    def __init__(self, fault: str, lines_down: int = 0) -> None:
        self.fault, self.lines_down = fault, lines_down


def _steps(
    file: Declaration, inputs: Mapping[str, Input], makes: Collection[str]
) -> Iterator[Step]:
    names = {*makes, *(name for name, one in inputs.items() if one.kind == "frame")}
    values = {*inputs, PREVIOUS} - names
    for fence in _FENCE.finditer(file.body):
        tool, _, condition = fence[2].strip().partition(" ")
        try:
            if fence[3] is None:
                raise _StepError(f"this block is never closed. End it with {fence[1]}.")
            if not re.fullmatch(r"[\w-]+", tool) or tool == "skill":
                raise _StepError("a block must name its tool, such as python, but not skill.")
            read = _code if tool == "python" else _arguments
            yield Step(tool, read(fence[3], names, values), _conditions(condition.strip(), inputs))
        except _StepError as error:
            line = file.body_line + file.body.count("\n", 0, fence.start()) + error.lines_down
            raise BrokenFileError(file.path, line, error.fault) from None


def _conditions(text: str, inputs: Mapping[str, Input]) -> tuple[tuple[str, str, bool], ...]:
    conditions = []
    for part in text.removeprefix("if ").split(" and ") if text else ():
        found = _CONDITION.fullmatch(part.strip())
        if not found or found[1] not in inputs or found[3] not in (*SORTS, "given"):
            raise _StepError(
                f"write a condition as `if INPUT is [not] {'|'.join(SORTS)}|given`, "
                "and join several with `and`."
            )
        conditions.append((found[1], found[3], not found[2]))
    return tuple(conditions)


def _code(code: str, names: Collection[str], values: Collection[str]) -> dict[str, str]:
    if not code.strip():
        raise _StepError("this step is empty.")
    pattern = _place_in(code)
    places = [found for found in pattern.finditer(code) if found[1] in values]
    numbers = iter(range(len(places)))
    marked = pattern.sub(lambda p: f"{_MARK}{next(numbers)}" if p[1] in values else p[0], code)
    marked = filled(marked, {name: name for name in names})
    tree = parse_cell(marked)
    if tree is None:
        raise _syntax_fault(marked)
    in_text = {name for text in find_all(tree, ast.JoinedStr) for name in find_all(text, ast.Name)}
    free = {name.id for name in find_all(tree, ast.Name) if name not in in_text}
    for number, place in enumerate(places):
        if f"{_MARK}{number}" not in free:
            raise _StepError(
                f"{place[0]} is put in as a literal, with its own quotes. "
                "So it can't stand in a string, a comment or a magic.",
                code.count("\n", 0, place.start()) + 1,
            )
    return {"code": code.strip("\n")}


def _syntax_fault(code: str) -> _StepError:
    try:
        ast.parse(as_python(code))
    except SyntaxError as error:
        hint = " List each $name under inputs or makes." if "$" in (error.text or "") else ""
        return _StepError(f"this is no valid Python: {error.msg}.{hint}", error.lineno or 0)
    except (ValueError, RecursionError, MemoryError):
        pass
    return _StepError("this is no valid Python.")


def _arguments(text: str, names: Collection[str], values: Collection[str]) -> dict[str, Any]:
    import yaml

    try:
        # By way of JSON, which is what a call carries.
        arguments = json.loads(json.dumps(yaml.safe_load(text) or {}, default=str))
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise _StepError("the arguments can't be read as YAML.", line) from None
    if not isinstance(arguments, dict):
        raise _StepError("write each of the tool's arguments as `name: value`.", 1)
    rest = json.dumps(_within(arguments, {}, dict.fromkeys(values)), ensure_ascii=False)
    if inside := [name for name in _PLACE.findall(rest) if name in values]:
        raise _StepError(f"${inside[0]} must be an argument's whole value, not a part of it.")
    return arguments


def _within(given: Any, names: Mapping[str, str], values: Mapping[str, Any]) -> Any:
    if isinstance(given, dict):
        return {key: _within(item, names, values) for key, item in given.items()}
    if isinstance(given, list):
        return [_within(item, names, values) for item in given]
    if not isinstance(given, str):
        return given
    is_value = given[:1] == "$" and given[1:] in values.keys() - names.keys()
    return values[given[1:]] if is_value else filled(given, names)


def _literals(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: _literal(value) for name, value in values.items()}


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, str):
        return text_code(value)
    text = repr(value)
    return f"({text})" if text.startswith("-") else text  # Or `$x ** 2` would lose its sign.


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ValueError:  # It is imported, but has no spec.
        return True


class Sequence:
    def __init__(
        self, steps: Steps, inputs: Mapping[str, Any], variables: Callable[[], Mapping[str, Any]]
    ) -> None:
        """`inputs` have been checked."""
        self._steps, self._inputs, self._variables = steps, inputs, variables
        self._due = deque(steps.due(inputs, variables()))
        self._call_id = ""
        self.size, self.made = len(self._due), 0

    @cached_property
    def _names(self) -> dict[str, str]:
        """Chosen only at the first step, as other calls may have made variables until then."""
        return self._steps.names(self._inputs, self._variables())

    def last_result(self, messages: Iterable[Message]) -> Message | None:
        return next((m for m in messages if m.tool_call_id == self._call_id != ""), None)

    def next_call(self, previous: str = "") -> ToolCall | None:
        if not self._due:
            return None
        step, self._call_id = self._due.popleft(), uuid.uuid4().hex[:9]
        self.made += 1
        values = {PREVIOUS: previous, **self._inputs}
        # Other tools take a column's name as text, even if it is a number.
        if step.tool != "python":
            columns = (name for name, one in self._steps.inputs.items() if one.kind == "column")
            values |= {name: str(values[name]) for name in columns if values[name] is not None}
        return ToolCall(self._call_id, step.tool, step.call(self._names, values))
