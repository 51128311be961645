"""Warning when a step rests on a variable that Run All would not make."""

import ast
import re
from collections.abc import Iterable, Iterator

from IPython.core.inputtransformer2 import TransformerManager

from ..agent.events import Event, StepFinished, StepStarted
from ..notebook.metadata import Cell, is_prompt

# These can bind any name.
_OPAQUE = re.compile(r"import \*|%(run|store|pylab)\b|\b(exec|globals)\(")


class UnmadeNames:
    """A name counts as made if a cell above so much as mentions it, so false alarms are rare."""

    def __init__(self, above: list[Cell] | None, variables: Iterable[str]) -> None:
        code = "\n".join(
            cell["source"]
            for cell in above or ()
            if cell["cell_type"] == "code" and not is_prompt(cell["source"])
        )
        unknown = above is None or _OPAQUE.search(code)
        self._unmade = set() if unknown else set(variables) - set(re.findall(r"\w+", code))
        self._code = ""

    def warnings(self, event: Event) -> Iterator[str]:
        if isinstance(event, StepStarted):
            self._code = event.code
        elif isinstance(event, StepFinished) and event.kept and self._unmade:
            read, bound = _names(self._code)
            if names := sorted(read & self._unmade):
                yield (
                    f"This uses {', '.join(names)}, which no cell above makes, "
                    "so it will fail after a restart."
                )
            self._unmade -= read | bound


def _names(code: str) -> tuple[set[str], set[str]]:
    """The names that `code` reads before it binds them, and those that it binds."""
    try:
        tree = ast.parse(TransformerManager().transform_cell(code))
    except (SyntaxError, ValueError):
        return set(), set()
    read: set[str] = set()
    bound: set[str] = set()
    for statement in tree.body:
        loads, stores = set[str](), set[str]()
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                (loads if isinstance(node.ctx, ast.Load) else stores).add(node.id)
            elif isinstance(node, ast.alias):
                stores.add((node.asname or node.name).partition(".")[0])
            elif isinstance(node, ast.arg):
                stores.add(node.arg)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                stores.add(node.name)
        # `df = df.dropna()` reads the old value; a loop or a comprehension reads its own.
        reassigned = _targets(statement) & loads
        read |= ((loads - stores) | reassigned) - bound
        bound |= stores
    return read, bound


def _targets(statement: ast.stmt) -> set[str]:
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return {target.id for target in targets if isinstance(target, ast.Name)}
