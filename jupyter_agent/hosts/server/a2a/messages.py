"""Reading a client's message: as a request, or as the answer to a question.

What the agent says of itself.
"""

from a2a import types
from a2a.helpers import get_message_text
from a2a.types import Message, Role
from a2a.utils.errors import ContentTypeNotSupportedError
from google.protobuf.json_format import MessageToDict

from ....base import __version__
from ....base.errors import UsageError
from ..handler import Json, checked_fields

NOTEBOOK_TYPE = "application/x-ipynb+json"

#: The key in a message's metadata. The others are the client's own.
KEY = "jupyter_agent"


def agent_card(url: str) -> types.AgentCard:
    token = types.HTTPAuthSecurityScheme(scheme="Bearer", description="Jupyter's token.")
    skill = types.AgentSkill(
        id="analyse",
        name="Data analysis",
        description=(
            "Answers a question about data by running code, and returns the answer with the "
            "notebook that computes it. Name files by their paths from Jupyter's root folder."
        ),
        tags=["data analysis", "statistics", "charts", "python", "notebook"],
        examples=["Which region grew fastest in sales.csv?"],
    )
    return types.AgentCard(
        name="Jupyter data agent",
        description="Analyses data in a Jupyter kernel. The tasks of one context share a kernel.",
        version=__version__,
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"jupyter": types.SecurityScheme(http_auth_security_scheme=token)},
        security_requirements=[types.SecurityRequirement(schemes={"jupyter": types.StringList()})],
        default_input_modes=["text/plain"],
        default_output_modes=["text/markdown", NOTEBOOK_TYPE],
        skills=[skill],
    )


def text_in(message: Message) -> str:
    if message.role != Role.ROLE_USER:
        raise UsageError("A message's role must be ROLE_USER.")
    if not all(part.HasField("text") for part in message.parts):
        raise ContentTypeNotSupportedError(
            "Only text parts are read. Put a file in Jupyter's root folder, as with "
            f"PUT api/contents, and name it in the metadata's {KEY}.data."
        )
    return get_message_text(message)


def options_in(message: Message, kinds: dict[str, type]) -> Json:
    sent = MessageToDict(message.metadata).get(KEY, {})
    if not isinstance(sent, dict):
        raise UsageError(f"The metadata's {KEY} must be an object.")
    for name, value in sent.items():
        if isinstance(value, float) and value.is_integer():  # Protobuf has no other numbers.
            sent[name] = int(value)
    return checked_fields(sent, kinds, place=f"The metadata's {KEY}")


def answer_in(message: Message, choices: list[str]) -> tuple[str, str]:
    """The choice, which is the first word, and the rest. An open question takes any text."""
    text = text_in(message).strip()
    first, rest = [*text.split(maxsplit=1), "", ""][:2]
    choice = first.rstrip(".,:!").lower()
    if "reply" in choices and (rest or choice != "skip"):
        return "reply", text
    if choice not in choices:
        raise UsageError(f"Begin the answer with one of: {', '.join(choices)}.")
    return choice, rest
