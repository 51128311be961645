"""Warning when a step rests on a variable that Run All would not make."""

import re
from collections.abc import Iterable, Iterator

from ..agent.events import Event, StepFinished, StepStarted
from ..notebook.metadata import Cell, is_prompt
from .names import read_and_bound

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
            read, bound = read_and_bound(self._code)
            if names := sorted(read & self._unmade):
                yield (
                    f"This uses {', '.join(names)}, which no cell above makes, "
                    "so it will fail after a restart."
                )
            self._unmade -= read | bound
