"""An outside agent as our loop sees it: a model whose tool calls come one at a time."""

import threading
from collections.abc import Generator
from contextlib import closing
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ...agent.approvals import Approvals
from ...agent.events import Event, PlanChanged, Usage, UsageReported
from ...agent.model import Model, Replying, Request, message_tokens, request_tokens
from ...base.errors import AgentError, UsageError
from ...base.settings import Settings
from .agents import PREFIX, find_agent
from .transcript import transcript

if TYPE_CHECKING:
    from .conversation import Conversation

# The last run's, kept for a follow-up. Sub-agents take and leave one on other threads.
_idle: list["Conversation"] = []
_lock = threading.Lock()


def keep_idle(conversation: "Conversation | None") -> None:
    """Ends the one that was kept until now."""
    with _lock:
        for older in _idle:
            older.process.close()
        _idle[:] = filter(None, [conversation])


class OutsideModel(Model):
    has_fixed_tools = True
    # An agent shortens its own history. Ours is shortened only so that a transcript still fits.
    context_window = 200_000

    def __init__(self, name: str, settings: Settings) -> None:
        self.agent = find_agent(name, settings)
        self.name = PREFIX + name
        self.destination = f"go to {name}, and on to the model that it is set up with"
        self.caveat = f"{name} adds instructions of its own, and gets only what it has not had yet."
        if settings.privacy != "full":
            raise UsageError(
                f"Privacy is {settings.privacy}, so nothing was sent to {self.name}: it is a "
                "program of its own, and we can't check what it reads or where it sends that. "
                "Choose another model, or pass --privacy full."
            )
        self._conversation: Conversation | None = None

    def prepare(self) -> Generator[Event, None, None]:
        if not (find_spec("acp") and find_spec("mcp")):
            raise AgentError(
                f"{self.name} needs the extra `acp`. Install it in the kernel's environment: "
                "pip install '.[acp]'"
            )
        self.agent.command_line()
        yield from ()

    def begin_run(self, approvals: Approvals) -> None:
        self._approvals = approvals

    def body(self, request: Request) -> dict[str, Any]:
        prompt = {"role": "prompt", "content": transcript(request.messages)[0]}
        return {"messages": [prompt], "tools": [vars(tool) for tool in request.tools]}

    def reply(self, request: Request) -> Replying:
        from .conversation import Conversation

        if request.tools:
            return (yield from self._follow(self._pass_on(request), request))
        # A question on the side, such as the critic's, must not end the conversation.
        with closing((aside := Conversation(self.agent, request)).process):
            aside.pass_on(request)
            return (yield from self._follow(aside, request))

    def end_run(self) -> None:
        conversation, self._conversation = self._conversation, None
        if conversation is None:
            return
        plan, conversation.plan = conversation.plan, None
        if plan and plan.having("running"):
            self._approvals.dialogue.emit(PlanChanged(plan=plan.paused()))
        if not conversation.end_turn():
            return conversation.process.close()
        keep_idle(conversation)

    def _pass_on(self, request: Request) -> "Conversation":
        from .conversation import Conversation

        if self._conversation and (failure := self._conversation.process.failure):
            raise AgentError(failure)
        with _lock:
            old = self._conversation = self._conversation or (_idle.pop() if _idle else None)
        if old and old.is_continued_by(self.agent, request) and old.pass_on(request):
            return old
        if old:
            old.process.close()
        self._conversation = Conversation(self.agent, request)
        self._conversation.pass_on(request)
        return self._conversation

    def _follow(self, conversation: "Conversation", request: Request) -> Replying:
        reply = yield from conversation.next_reply(request, self._approvals)
        usage = Usage(
            requests=1,
            input_tokens=request_tokens(request),
            output_tokens=message_tokens(reply.message),
            unpriced_requests=1,
            estimated_requests=1,
        )
        yield UsageReported(usage=usage)
        return reply
