"""What the headless runner asks of its kernel between cells. It needs no magic to be loaded.

`hosts/headless/calling.py` is the other end.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython

from ...analyst.kernel import internals
from ...analyst.kernel.internals import Json
from ...base.errors import AgentError
from ...base.metadata import Cell
from ...notebook.protocol import HOST_KEY, IOPUB_TYPE
from ...safety.undo.bindings import users_names

if TYPE_CHECKING:
    from ...notebook.inputs import Inputs
    from ...safety.checks.report import Report


class _Calls:
    """Each public method is a call. Its arguments and its result are JSON."""

    def __init__(self) -> None:
        self._shell: internals.Shell = get_ipython()
        self._inputs: Inputs | None = None
        self._reports: dict[str, Report] = {}
        self.send: Callable[[Json], None] = lambda content: None

    def start(self) -> None:
        internals.close_input_of_shell_lines()

    def start_checking(self) -> None:
        from ...base.settings import load_settings
        from .watched_cells import WatchedCells

        if load_settings().checks:
            self._reports = WatchedCells(self._shell).reports

    def start_guarding(self, own_files: list[str]) -> None:
        from .guarded_cells import GuardedCells

        self.start()
        self._guarded = GuardedCells(own_files)

    def run_guarded(self, source: str, may_fail: bool) -> Json:
        return self._guarded.run(source, may_fail=may_fail)

    def note_inputs(self, source: str, but: list[str], earlier: Json) -> Json:
        from ...notebook.inputs import Inputs

        self._inputs = self._inputs or Inputs(earlier)
        changes = self._inputs.after_cell(source, self._variables(), but)
        return {"changes": changes, "profiles": self._inputs.profiles}

    def changed_variables(self, described: list[Json]) -> list[str]:
        from .rewording import changed_variables

        return changed_variables(described, self._variables())

    def reword(self, answer: Cell, steps: list[Cell], cells: list[Cell]) -> Json:
        from .rewording import reword

        return reword(answer, steps, cells, self._reports, self._say)

    def _variables(self) -> dict[str, Any]:
        return users_names(self._shell.user_ns, self._shell.user_ns_hidden)

    def _say(self, line: str) -> None:
        self.send({"kind": "line", "text": line})


@cache
def _calls() -> _Calls:
    return _Calls()


def serve() -> None:
    shell, calls = get_ipython(), _calls()
    request = internals.current_request(shell)
    call = request["metadata"][HOST_KEY]
    calls.send = lambda content: internals.publish(shell, IOPUB_TYPE, content, request)
    try:
        calls.send({"kind": "result", "value": getattr(calls, call["call"])(**call["arguments"])})
    except AgentError as error:
        calls.send({"kind": "result", "error": str(error)})
