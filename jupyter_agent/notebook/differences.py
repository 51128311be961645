"""What became of each cell of a notebook, found by comparing it with its changed copy."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from ..agent.cell_changes import diff
from ..base.metadata import Cell
from ..base.secrets import masked
from ..base.text import clipped, counted
from ..code.source import called_name, find_all, parse_cell

LINE_CHARACTERS = 60


@dataclass(frozen=True)
class Difference:
    """Such as "Deleted cell 3", that cell's first line, what else to know, and the diff."""

    what: str
    first_line: str
    note: str = ""
    diff: str = ""

    def __str__(self) -> str:
        return f"{self.what}: `{self.first_line}`{self.note}"


def differences(old: Sequence[Cell], new: Sequence[Cell]) -> Iterator[Difference]:
    """Cells have their numbers in the old notebook. Secrets are masked."""
    now = {cell["id"]: cell for cell in new}
    numbers = {cell["id"]: number for number, cell in enumerate(old, 1)}
    kept = [cell_id for cell_id in now if cell_id in numbers]
    blocks = SequenceMatcher(None, list(numbers), kept, autojunk=False).get_matching_blocks()
    in_order = {cell_id for _, start, size in blocks for cell_id in kept[start : start + size]}
    had_names = {name for cell in old for name in _set_to_numbers(cell["source"])}
    for cell in old:
        name, before = f"cell {numbers[cell['id']]}", cell["source"]
        if cell["id"] not in now:
            yield _difference(f"Deleted {name}", before, "")
            continue
        after, is_code = now[cell["id"]]["source"], cell["cell_type"] == "code"
        if after != before and is_code and _does_nothing(after) and not _does_nothing(before):
            yield _difference(f"Disabled {name}", before, after)
        elif after != before:
            notes = list(_notes(before, after, had_names)) if is_code else []
            yield _difference(f"Changed {name}", before, after, notes)
        if cell["id"] not in in_order:
            yield _difference(f"Moved {name} {_place(cell, new, numbers)}", before, before)
    for cell in (cell for cell in new if cell["id"] not in numbers):
        notes = list(_notes("", cell["source"], had_names)) if cell["cell_type"] == "code" else []
        yield _difference(
            f"Inserted a cell {_place(cell, new, numbers)}", "", cell["source"], notes
        )


def first_line_of(source: str) -> str:
    """Comments are passed over, if there is code."""
    lines = [line.strip() for line in masked(source).split("\n") if line.strip()]
    line = next((line for line in lines if not line.startswith("#")), "".join(lines[:1]))
    return clipped(line.replace("`", "'"), LINE_CHARACTERS)


def _difference(what: str, before: str, after: str, notes: Sequence[str] = ()) -> Difference:
    note = "".join(f". It {text}" for text in notes)
    return Difference(
        what, first_line_of(before or after), note, diff(masked(before), masked(after))
    )


def _place(cell: Cell, cells: Sequence[Cell], numbers: dict[str, int]) -> str:
    ids = [one["id"] for one in cells]
    above = [cell_id for cell_id in ids[: ids.index(cell["id"])] if cell_id in numbers]
    return f"below cell {numbers[above[-1]]}" if above else "at the top"


def _notes(before: str, after: str, had_names: set[str]) -> Iterator[str]:
    """The changes that may hide a failure, and not fix it."""
    old, new = parse_cell(before), parse_cell(after)
    lines = {line.strip() for line in after.split("\n")}
    comments = {line.lstrip("# ") for line in lines if line.startswith("#")}
    code = [line for line in map(str.strip, before.split("\n")) if line[:1] not in ("", "#")]
    gone = [line for line in code if line not in lines]
    disabled = sum(any(text.startswith(line) for text in comments) for line in gone)
    if disabled:
        yield f"has {counted(disabled, 'line')} disabled"
    if _dead_branches(new) > _dead_branches(old):
        yield "has a part disabled"
    if old and new and (removed := _statements(old) - _statements(new) - disabled) > 0:
        yield f"has {counted(removed, 'statement')} fewer"
    if _catches(new) > _catches(old):
        yield "now catches errors, which may hide a failure"
    if names := [name for name in _set_to_numbers(after) if name not in had_names]:
        yield f"sets {', '.join(names)} to a number that the model chose"


def _does_nothing(source: str) -> bool:
    tree = parse_cell(source)
    return tree is not None and all(map(_is_idle, tree.body))


def _is_idle(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Expr(ast.Call(ast.Name("print"), arguments)):
            return all(isinstance(one, ast.Constant) for one in arguments)
        case ast.Expr(ast.Call(args=[ast.Constant("script"), ast.Constant(str(program)), _])):
            return program.split()[:1] in (["false"], ["true"], ["echo"])  # `%%script false`.
        case ast.If(ast.Constant(value), _, otherwise):
            return not value and all(map(_is_idle, otherwise))
    return False


def _statements(tree: ast.AST) -> int:
    return sum(not isinstance(node, ast.Pass) for node in find_all(tree, ast.stmt))


def _dead_branches(tree: ast.AST | None) -> int:
    return sum(map(_is_idle, find_all(tree, ast.If)))


def _catches(tree: ast.AST | None) -> int:
    suppressions = sum(called_name(call) == "suppress" for call in find_all(tree, ast.Call))
    return len(list(find_all(tree, ast.ExceptHandler))) + suppressions


def _set_to_numbers(source: str) -> Iterator[str]:
    for assignment in find_all(parse_cell(source), ast.Assign):
        match assignment:
            case ast.Assign([ast.Name(name)], ast.Constant(int() | float() as value)) if value:
                yield name
