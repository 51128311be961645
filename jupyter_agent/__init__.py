"""A tool-calling agent that works in the live kernel and writes its cells into the notebook.

In a notebook, run `%load_ext jupyter_agent`. The names below load on first use, so that
this costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .base import __version__ as __version__

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from .agent.base import AgentState, BaseAgent, ReActAgent, RunResult
    from .agent.events import (
        Compacted,
        Event,
        MessageAdded,
        ModelCalled,
        Notice,
        Progress,
        QuestionAnswered,
        QuestionAsked,
        RunFinished,
        RunStarted,
        StepFinished,
        StepOutput,
        StepStarted,
        TextDelta,
        Usage,
        UsageReported,
    )
    from .agent.messages import Memory, Message
    from .agent.tool import Tool, ToolCollection, tool
    from .base.errors import AgentError
    from .data.notes import add_data, add_software
    from .features.agents import DataAnalysisAgent, GeneralAgent
    from .features.user_tools.registry import add_tool
    from .models.agent import ToolCallAgent

__all__ = [
    "AgentError",
    "AgentState",
    "BaseAgent",
    "Compacted",
    "DataAnalysisAgent",
    "Event",
    "GeneralAgent",
    "Memory",
    "Message",
    "MessageAdded",
    "ModelCalled",
    "Notice",
    "Progress",
    "QuestionAnswered",
    "QuestionAsked",
    "ReActAgent",
    "RunFinished",
    "RunResult",
    "RunStarted",
    "StepFinished",
    "StepOutput",
    "StepStarted",
    "TextDelta",
    "Tool",
    "ToolCallAgent",
    "ToolCollection",
    "Usage",
    "UsageReported",
    "add_data",
    "add_software",
    "add_tool",
    "tool",
]

_HOMES = (
    "base.errors",
    "data.notes",
    "agent.messages",
    "agent.events",
    "agent.tool",
    "features.user_tools.registry",
    "agent.base",
    "models.agent",
    "features.agents",
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        from .base.logs import hide_our_logs

        hide_our_logs()
        for home in _HOMES:
            if found := getattr(import_module(f".{home}", __name__), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: "InteractiveShell") -> None:
    from .base.logs import hide_our_logs

    hide_our_logs()  # First, because some libraries log as they are imported.
    from .hosts.kernel.magics import register

    register(shell)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": "jupyter_agent.hosts.server"}]
