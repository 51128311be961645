"""Reading files into variables, through a plain cell."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..agent.tool import ToolContext
from ..data.load import loading_code
from ..errors import AgentError
from .python import PythonTool


class LoadDataTool:
    def __init__(self, python: PythonTool, variables: Callable[[], Mapping[str, Any]]) -> None:
        self._python, self._variables = python, variables

    def load(self, paths: Sequence[str], context: ToolContext) -> str:
        """Load the files that the user named, and return the cell's source."""
        code = loading_code(paths, self._variables())
        step, _ = self._python.run_step(code, context)
        if context.interrupts.stopped:
            raise KeyboardInterrupt
        if step.error:
            raise AgentError(
                f"{', '.join(paths)} can't be read as plain CSV ({step.error.strip()}). "
                "Load it in a cell of your own, with the options that it needs, and then ask."
            )
        return code
