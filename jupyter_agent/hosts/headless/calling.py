"""A runner that can also call our code in its kernel, and leaves no cell for that."""

from contextlib import suppress
from typing import Any

from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from ...base.errors import AgentError
from ...notebook.files import language_of
from ...notebook.protocol import HOST_KEY, IOPUB_TYPE
from ...notebook.runner import NotebookRunner

_SERVE = "__import__('importlib').import_module('jupyter_agent.hosts.kernel.runner_calls').serve()"


class CallingRunner(NotebookRunner):
    #: False for a kernel in another language, or in an environment that lacks this package.
    can_call = False

    def process_message(
        self, msg: dict[str, Any], cell: NotebookNode, cell_index: int
    ) -> NotebookNode | None:
        if msg["msg_type"] == IOPUB_TYPE and msg["content"]["kind"] == "result":
            self._result = msg["content"]
            return None
        return super().process_message(msg, cell, cell_index)

    async def _start_calls(self) -> None:
        if language_of(self.nb) == "python":
            with suppress(AgentError):
                await self._call("start")
                self.can_call = True

    async def _call(self, name: str, /, **arguments: object) -> Any:
        """See `hosts/kernel/runner_calls.py`."""
        assert self.kc is not None
        self.kc.session.metadata = {HOST_KEY: {"call": name, "arguments": arguments}}
        cells, executed = self.nb.cells, self.code_cells_executed
        cells.append(new_code_cell(_SERVE))  # nbclient runs only what is in its notebook.
        try:
            await self.async_execute_cell(cells[-1], len(cells) - 1, store_history=False)
        except CellExecutionError as error:
            cause = "Stopped." if self._interrupted else f"{error.ename}: {error.evalue}"
            raise AgentError(cause) from None
        finally:
            cells.pop()
            self.code_cells_executed = executed
            self.kc.session.metadata = {}
        if "error" in self._result:
            raise AgentError(self._result["error"])
        return self._result["value"]

    def _number_of(self, cell_id: str) -> int:
        return [cell.id for cell in self.nb.cells].index(cell_id) + 1
