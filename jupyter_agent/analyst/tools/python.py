"""The code tool: each call is a step, and becomes a cell."""

from dataclasses import replace
from typing import Any

from ...agent.events import Notice
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...data.figures.step_code import advice_on_boxes, with_font_choice, without_backend_choice
from ..steps import Steps


def python(code: str, risky: bool = False) -> None:
    """Run an IPython cell. risky=true asks the user."""


class PythonTool(Tool):
    _kind, _is_evidence, _is_everyday = "steps", False, True

    def __init__(self, steps: Steps) -> None:
        super().__init__(python)
        self._steps = steps

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        code = arguments["code"].replace("\r\n", "\n").strip("\n").rstrip()
        if not code:
            raise BadArgumentsError("code is empty")
        code = with_font_choice(without_backend_choice(code), self._steps.executor.variables())
        result = self._steps.run(code, context, risky=arguments["risky"])[1]
        to_model, to_user = advice_on_boxes(result.text)
        if to_user:
            context.emit(Notice(text=to_user))
        return replace(result, text=f"{result.text}\n{to_model}") if to_model else result
