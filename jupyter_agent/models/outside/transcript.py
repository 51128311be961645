"""Messages as the text of one prompt."""

from collections.abc import Iterator, Sequence

from ...agent.messages import Message
from .launches import SERVER

TOOLS_NOTE = (
    f"Work only through the tools of the MCP server `{SERVER}`. Their code runs in the user's "
    "kernel and the notebook's folder, which is not your own working folder."
)


def transcript(messages: Sequence[Message]) -> tuple[str, Sequence[bytes]]:
    """The text, and the last message's images.

    It starts with a heading, so an agent can't take the user's words for one of its /commands.
    """
    text = "\n\n".join(part for message in messages for part in _parts(message))
    return text.encode(errors="replace").decode(), messages[-1].images


def _parts(message: Message) -> Iterator[str]:
    if message.role == "system":
        yield f"## Instructions\n{message.content}\n{TOOLS_NOTE}"
    elif message.role == "user":
        yield f"## The user\n{message.text}"
    elif message.role == "tool":
        yield f"## The result of your call\n{message.text}"
    else:
        if message.content:
            yield f"## You said\n{message.content}"
        yield from (f"## You called {call.name}\n{call.arguments}" for call in message.tool_calls)
