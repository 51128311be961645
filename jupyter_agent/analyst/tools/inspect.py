"""A closer look at a variable, a column, a table or a function. It runs no cell."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...base.secrets import Masker, masked
from ...data import notes
from ...data.databases.catalogue import Wanted
from ...data.definitions import HEADING, NAME_IT, definition_line
from ...data.describe import describe
from ...data.description import Description, rest_line
from ...data.documentation import NotFoundError, find, is_code, is_installed, manual, near
from ...data.focus import Focus
from ...data.lookups import Lookups
from ...data.surroundings import data_files, installed_libraries
from ...data.values import listed
from ...safety.privacy.screen import Screen

BUDGET = 8000
NAMES_BUDGET = 4000
MAX_MATCHES_DESCRIBED = 30
MAX_ITEMS = 100
PATIENCE_SECONDS = 30

_NAME = re.compile(r"(\w+)(?:\.(.+)|\[(.+)\])?", re.DOTALL)


def inspect(name: str) -> None:
    """Details of a variable, df.column, db.table or function. * matches."""


class InspectTool(Tool):
    _kind = "looks"

    def __init__(
        self,
        variables: Callable[[], Mapping[str, Any]],
        screen: Callable[[], Screen | None] = lambda: None,
    ) -> None:
        """`screen` gives one while no data value may be sent."""
        super().__init__(inspect)
        self._variables, self._screen = variables, screen

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        name, variables = arguments["name"].strip().removesuffix("()"), self._variables()
        if not name:
            raise BadArgumentsError("name is empty")
        screen = self._screen()
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            try:
                text = _look_up(name, screen.variables() if screen else variables, screen)
                result = ToolResult(masked(text, variables))
            except NotFoundError as error:
                result = ToolResult(masked(str(error), variables), failed=True)
        return replace(result, safe=f"{result.text}\n(Values are withheld.)") if screen else result


def _look_up(name: str, variables: Mapping[str, Any], screen: Screen | None) -> str:
    dotted = re.sub(r"""\[['"]([^.\]]+)['"]\]""", r".\1", name)
    found = _NAME.fullmatch(name) or _NAME.fullmatch(dotted)
    note = notes.DATA.get(name) or notes.SOFTWARE.get(name)
    if found and found[1] in variables and not note:
        part = (found[2] or found[3] or "").replace('"', "").strip("'")
        whole = _describe(found[1], variables[found[1]], screen, part)
        if part and (text := _parts(whole, part)):
            lines = _definitions(found[1], whole, part, Masker.of(variables))
            return "\n".join([f"{found[1]}: {whole.head}", text, *lines])
        labels = [_bare(label) for label in whole.parts]
        members = [*labels, *dir(type(variables[found[1]]))]
        if part and labels and part.partition(".")[0] not in members:
            missing = f"{found[1]} has no {part}.{near(part, labels)}"
            if alike := [label for label in whole.relevant() if label in whole.parts]:
                return f"{missing} These tables suit its words:\n{_lines(whole, alike)}"
            raise NotFoundError(missing)
        if not part and not is_code(variables[name]):
            return _in_full(name, whole)
    files = screen.files() if screen else data_files()
    if "*" in name:
        return _matches(name, variables, files, screen)
    size = files.get(name)
    if note or size:
        return "\n".join(filter(None, [size and f"{name}: a file of {size}", masked(note or "")]))
    path = dotted.split(".")
    if not all(re.fullmatch(r"[\w -]+", step) for step in path) or not path[0].isidentifier():
        raise NotFoundError(
            "inspect takes a name, such as df, df.price or pandas.merge. To run code, use python."
        )
    value = find(path, variables)
    # The user's own code may have values in its source, its docs and its defaults.
    if is_code(value) and (not screen or is_installed(value)):
        return manual(name, value)
    return _in_full(name, _describe(name, value, screen))


def _describe(name: str, value: Any, screen: Screen | None, part: str = "") -> Description:
    """Asks a database anew, and waits longer for it than a briefing does."""
    wanted = Wanted(Focus(part), preview=part)
    if screen:
        return screen.describe(name, value, Lookups(PATIENCE_SECONDS), wanted)
    return describe(name, value, Lookups(PATIENCE_SECONDS), wanted, MAX_ITEMS)


def _bare(label: str) -> str:
    return label.replace('"', "").strip("'")


def _in_full(name: str, found: Description) -> str:
    lines = [f"{name}: {found.head}", _lines(found, list(found.parts)), found.advice]
    return "\n".join(filter(None, lines))


def _parts(found: Description, pattern: str) -> str:
    exact = [label for label in found.parts if _bare(label) == pattern]
    labels = exact or [label for label in found.parts if _fits(_bare(label), pattern)]
    if len(labels) == 1:
        return found.line(labels[0], deep=True) or f"  {labels[0]} (its columns can't be read)"
    return _lines(found, labels)


def _definitions(variable: str, found: Description, table: str, mask: Masker) -> list[str]:
    """All of one table's, where a briefing has room for some."""
    lines, room = [], BUDGET
    for one in found.definitions():
        if _bare(one.table) == table:
            own = replace(one, source=f"{variable}.")
            for label, text in (own.of_table() | own.of_columns()).items():
                line = definition_line(label, text, mask, BUDGET // 2)
                if (room := room - len(line)) > 0:
                    lines.append(line)
    return [HEADING, *lines, NAME_IT] if lines else []


def _lines(found: Description, labels: list[str]) -> str:
    lines = found.lines(labels, BUDGET)
    rest = [label for label in labels if label not in lines]
    return "\n".join([*lines.values(), *rest_line(rest, NAMES_BUDGET)])


def _fits(name: str, pattern: str) -> bool:
    # Only * is special, as brackets are common in the names of columns.
    return fnmatchcase(name.casefold(), re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold()))


def _matches(
    pattern: str, variables: Mapping[str, Any], files: Mapping[str, str], screen: Screen | None
) -> str:
    names = [name for name in variables if _fits(name, pattern)]
    lookups, wanted = Lookups(), Wanted(Focus())
    say = screen.describe if screen else describe
    lines = [
        f"{name}: {say(name, variables[name], lookups, wanted).head}"
        for name in names[:MAX_MATCHES_DESCRIBED]
    ]
    others = {
        "More variables": names[MAX_MATCHES_DESCRIBED:],
        "Files": [f"{n} ({size})" for n, size in files.items() if _fits(n, pattern)],
        "Notes on": [name for name in notes.DATA | notes.SOFTWARE if _fits(name, pattern)],
        "Installed": [name for name in installed_libraries() if _fits(name, pattern)],
    }
    lines += [f"{kind}: {listed(found, NAMES_BUDGET)}" for kind, found in others.items() if found]
    if not lines:
        raise NotFoundError(f"Nothing matches {pattern}. * alone lists all that there is.")
    return "\n".join(lines)
