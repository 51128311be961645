"""Where a variable comes from: the user, the agent, or no cell at all."""

import re
from collections.abc import Iterable, Iterator

from ...agent.events import Event, StepFinished, StepStarted
from ...base.metadata import Cell, is_prompt, own_marker
from ...code.names import globals_made_by, read_and_bound
from ...safety.undo.journal import Journal

# These can bind any name.
_OPAQUE = re.compile(r"import \*|%(run|store|pylab)\b|\b(exec|globals)\(")


class Owners:
    def __init__(self) -> None:
        self._agents: dict[str, int] = {}  # The id of the value that a run left in each name.

    def note(self, journal: Journal) -> None:
        self._agents |= {name: id(after) for name, (_, after) in journal.names.changes.items()}

    def is_users(self, above: list[Cell], name: str, value: object) -> bool:
        if self._agents.get(name) == id(value):
            return False
        # After Run All, only the notebook knows.
        for cell in reversed(above):
            source = cell["source"]
            if cell["cell_type"] == "code" and name in source and name in globals_made_by(source):
                return own_marker(cell).get("role") != "step"
        return True


class UnmadeNames:
    """Warns when a step reads a variable that Run All would not make.

    A name counts as made if any cell above mentions it, so false alarms are rare.
    """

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
            read, bound = read_and_bound(self._code)
            if names := sorted(read & self._unmade):
                yield (
                    f"This uses {', '.join(names)}, which no cell above makes, "
                    "so it will fail after a restart."
                )
            self._unmade -= read | bound
