"""`ToolCallAgent`: the tool-calling loop, with a model that is chosen by its name."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from ..agent.base import ReActAgent
from ..agent.events import Event
from ..agent.interrupts import Interrupts
from ..agent.messages import Memory
from ..agent.model import Model, ToolChoice
from ..agent.options import RunOptions
from ..agent.questions import by_yes_or_no
from ..agent.tool import Tool, ToolCollection, as_tool
from ..agent.tool_loop import ToolCallRun, terminate
from ..base.errors import UsageError


class NamedModelRun(ToolCallRun):
    """Uses the model that its options or the settings name."""

    def _choose_model(self) -> Model:
        from .choose import choose_model  # An agent can be made without importing the providers.

        return choose_model(self.settings, self.options.model)


class ToolCallAgent(ReActAgent):
    """Calls tools until the model replies without one, which is the answer.

    `model` is a name such as "ollama:qwen3"; left out, it comes from the settings. `confirm`
    is asked for approvals, and whether to go on in a loop; without it, the answer is no.
    """

    tools: Iterable[Tool | Callable[..., Any]] = ()
    tool_choice: ToolChoice = "auto"
    timeout: float | None = None
    max_observe: int | None = None
    duplicate_threshold = 2

    def __init__(
        self,
        *,
        model: str | None = None,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        tool_choice: ToolChoice | None = None,
        memory: Memory | None = None,
        max_steps: int | None = None,
        timeout: float | None = None,
        confirm: Callable[[str], bool] | None = None,
    ) -> None:
        super().__init__(memory=memory, max_steps=max_steps)
        self.model = model
        self.timeout = self.timeout if timeout is None else timeout
        self.confirm = confirm
        self.tool_choice = tool_choice or self.tool_choice
        if self.tool_choice not in ("none", "auto", "required"):
            raise UsageError(f"tool_choice is {self.tool_choice!r}. Use none, auto or required.")
        ending = [terminate] if self.tool_choice == "required" else []
        self.tools = ToolCollection([*self.tools, *tools, *ending])
        self._tools_to_clean_up: dict[Tool, None] = {}

    def think(self) -> Generator[Event, None, bool]:
        assert isinstance(self._run, ToolCallRun)
        return self._run.think()

    def act(self) -> Iterator[Event]:
        assert isinstance(self._run, ToolCallRun)
        return self._run.act(self.finish)

    def reset(self) -> None:
        """Forget the conversation and clean up every tool, even if one of them fails."""
        from .outside.model import keep_idle

        super().reset()
        keep_idle(None)
        used, self._tools_to_clean_up = self._tools_to_clean_up, {}
        with ExitStack() as cleanups:
            for held in used | dict.fromkeys(map(as_tool, self.tools)):
                cleanups.callback(held.cleanup)

    def _options(self) -> RunOptions:
        # A tool may be taken out of `tools` before the next reset.
        self._tools_to_clean_up |= {held: None for held in self.tools if isinstance(held, Tool)}
        return replace(
            super()._options(),
            model=self.model,
            tool_choice=self.tool_choice,
            timeout=self.timeout,
            respondent=by_yes_or_no(self.confirm) if self.confirm else None,
        )

    def _new_run(self, prompt: str, options: RunOptions, interrupts: Interrupts) -> ToolCallRun:
        return NamedModelRun(prompt, options, self._current_session(), interrupts, self)
