"""What the loop asks of a model, and how many tokens a request takes.

Tokens are guessed from length, on the high side.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ..base.errors import AgentError
from .events import Event
from .messages import Message

if TYPE_CHECKING:
    from .approvals import Approvals

ToolChoice = Literal["none", "auto", "required"]

BYTES_PER_TOKEN = 3
TOKENS_PER_MESSAGE = 6
TOKENS_PER_IMAGE = 1000


@dataclass(frozen=True)
class ToolSchema:
    name: str
    description: str
    parameters: dict[str, Any]


class FunctionSchema(ToolSchema):
    """Of a tool that is a function in the kernel too, so that code may call it as that."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[ToolSchema] = ()
    tool_choice: ToolChoice = "auto"
    # Sampling options. But for a temperature, only a small model's server is sent any.
    options: dict[str, Any] | None = None
    #: How many messages at the start are our own and never change. They may be kept on disk.
    fixed: int = 0


@dataclass(frozen=True)
class Reply:
    """The model's message. Nothing in a reply that was `cut_off` may run."""

    message: Message
    cut_off: bool = False
    #: Of each token, where the request asked for them and the server gave them.
    logprobs: tuple[float, ...] = ()


class ContextOverflowError(AgentError):
    """The request is longer than the model can hold."""


Replying = Generator[Event, None, Reply]


class Model(ABC):
    name: str
    #: Where requests go, in words that finish "Your requests, code and data ...".
    destination: str
    #: Whether its reported size calls for the help for small models. Known after `prepare`.
    small = False
    #: The tokens that it can hold, where that is known.
    context_window: int | None = None
    #: It takes its tools once, so none can be held back for later.
    has_fixed_tools = False

    #: Why `body` may differ from what will be sent. Known once `prepare_offline` has run.
    caveat = ""

    def prepare(self) -> Generator[Event, None, None]:
        """Get ready for a run, reporting progress."""
        yield from ()

    def prepare_offline(self) -> Generator[Event, None, None]:
        """Get ready for `body`, without a download or a word to another machine."""
        yield from ()

    def stand_for(self, model: "Model") -> None:
        """For a wrapper, once the model in it is prepared."""
        self.name, self.destination, self.small = model.name, model.destination, model.small
        self.context_window, self.has_fixed_tools = model.context_window, model.has_fixed_tools

    def begin_run(self, approvals: "Approvals") -> None:  # noqa: B027
        """For an outside agent, which has questions of its own for the user."""

    def end_run(self) -> None:  # noqa: B027
        """Nothing that the model does for this run may go on."""

    def body(self, request: Request) -> dict[str, Any]:
        """What `reply` would send. A model that wraps another has none of its own."""
        raise NotImplementedError

    @abstractmethod
    def reply(self, request: Request) -> Replying:
        """Yield the reply's pieces and its usage as they come, and return the whole."""


def text_tokens(text: str) -> int:
    return len(text.encode("utf-8", "replace")) // BYTES_PER_TOKEN


def message_tokens(message: Message) -> int:
    calls = sum(text_tokens(c.name + c.arguments) + TOKENS_PER_MESSAGE for c in message.tool_calls)
    images = TOKENS_PER_IMAGE * len(message.images)
    return TOKENS_PER_MESSAGE + text_tokens(message.text) + calls + images


def request_tokens(request: Request) -> int:
    tools = sum(text_tokens(json.dumps(vars(tool))) for tool in request.tools)
    return tools + sum(map(message_tokens, request.messages))


def most_tokens(request: Request) -> int:
    """For a model that spends a token on each digit, as many local ones do."""
    digits = sum(
        message.text.count(digit) for message in request.messages for digit in "0123456789"
    )
    return request_tokens(request) + digits - digits // BYTES_PER_TOKEN
