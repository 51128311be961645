"""A2A's JSON-RPC binding: the agent's card, and reading a client's calls and messages.

The SDK's own binding needs Starlette, and Jupyter Server is Tornado.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from a2a import types
from a2a.helpers import get_message_text, new_text_message
from a2a.server.context import ServerCallContext
from a2a.server.jsonrpc_models import JSONParseError
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import Message, Role
from a2a.utils import errors
from a2a.utils.errors import ContentTypeNotSupportedError
from a2a.utils.proto_utils import to_stream_response, validate_proto_required_fields
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from jupyter_server.serverapp import ServerApp

from ....base import __version__
from ....base.errors import AgentError, UsageError
from ..handler import Json, checked_fields
from ..runs import OPTIONS, Runs, run_request
from .executor import KEY, NOTEBOOK_TYPE, Executor

#: Each method's parameters, and the name of the request handler's method for it.
_METHODS: dict[str, tuple[type, str]] = {
    "SendMessage": (types.SendMessageRequest, "on_message_send"),
    "SendStreamingMessage": (types.SendMessageRequest, "on_message_send_stream"),
    "GetTask": (types.GetTaskRequest, "on_get_task"),
    "ListTasks": (types.ListTasksRequest, "on_list_tasks"),
    "CancelTask": (types.CancelTaskRequest, "on_cancel_task"),
    "SubscribeToTask": (types.SubscribeToTaskRequest, "on_subscribe_to_task"),
    "GetExtendedAgentCard": (types.GetExtendedAgentCardRequest, "on_get_extended_agent_card"),
}
_STREAMS = ("SendStreamingMessage", "SubscribeToTask")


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


class Service:
    """Tasks have no owner, as runs have none: Jupyter names a token's bearer anew at each call."""

    def __init__(self, app: ServerApp, runs: Runs) -> None:
        self._contents, self._store = app.contents_manager, InMemoryTaskStore()
        self._executor = Executor(app.kernel_manager, runs, self._resume, self._forget)
        self._handler = DefaultRequestHandler(self._executor, self._store, agent_card("/"))

    def card(self, url: str) -> Json:
        card: Json = MessageToDict(agent_card(url))
        return card

    async def call(
        self, body: object, version: str, *, may_start_kernel: bool
    ) -> Json | AsyncGenerator[Json, None]:
        """The reply, or a stream of them."""
        if body is None:
            return build_error_response(None, JSONParseError(message="The body must be JSON."))
        given = body.get("id") if isinstance(body, dict) else None
        call_id = given if type(given) in (str, int) else None
        try:
            method, params = _read(body, version)
            context = ServerCallContext(state={"may_start_kernel": may_start_kernel})
            if isinstance(params, types.SendMessageRequest):
                await self._accept(params, context)
            work = getattr(self._handler, _METHODS[method][1])(params, context)
            if method in _STREAMS:  # A bad call fails before the first event, and gets no stream.
                return _stream(call_id, await anext(work), work)
            result = await work
        except errors.A2AError as error:
            return build_error_response(call_id, error)
        except AgentError as error:
            return build_error_response(call_id, errors.InvalidParamsError(str(error)))
        if method == "SendMessage":
            result = types.SendMessageResponse(task=result)
        return _reply(call_id, result)

    async def _accept(self, params: types.SendMessageRequest, context: ServerCallContext) -> None:
        """Before the SDK has the message, so that a bad one makes no task and fails none."""
        validate_proto_required_fields(params)
        message = params.message
        if params.configuration.history_length < 0:
            raise errors.InvalidParamsError("historyLength can't be negative.")
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        if message.task_id:
            return await self._answer(message)
        options = options_in(message, OPTIONS | {"kernel": str})
        context.state["kernel"] = options.pop("kernel", "")
        context.state["request"] = run_request(text_in(message), options, self._contents)

    async def _answer(self, message: types.Message) -> None:
        task = await self._store.get(message.task_id, ServerCallContext())
        if task is None:
            raise errors.TaskNotFoundError
        if message.context_id not in ("", task.context_id):
            raise errors.InvalidParamsError("The task is in another context. Leave out contextId.")
        job = self._executor.jobs.get(task.id)
        # The SDK would queue the message, and it would answer a question that nobody has seen.
        if job is None or (question := job.question) is None:
            raise errors.UnsupportedOperationError(
                "This task asks nothing. For a new request, send its contextId and no taskId."
            )
        named = options_in(message, {"question": str}).get("question")
        if named != question["id"] and (named or job.has_lapsed):
            raise errors.InvalidParamsError(
                "An earlier question has lapsed, and this may be its answer. Get the task, and put "
                f"its question's id in the metadata's {KEY}.question."
            )
        choice, text = answer_in(message, question["choices"])
        if choice == "edit" and not text:
            raise errors.InvalidParamsError("After edit, write the code to run instead.")
        job.question = None
        with suppress(AgentError):  # The question has just lapsed, as the run's events will say.
            await job.run.answer(question["id"], choice, text)

    async def _resume(self, task_id: str) -> None:
        """The SDK resumes a task only for a message."""
        message = new_text_message("The question is no longer open.", task_id=task_id)
        with suppress(errors.A2AError):  # It was cancelled meanwhile.
            request = types.SendMessageRequest(message=message)
            await self._handler.on_message_send(request, ServerCallContext())

    async def _forget(self, task_id: str) -> None:
        await self._store.delete(task_id, ServerCallContext())


def _read(body: object, version: str) -> tuple[str, Any]:
    if not isinstance(body, dict) or body.get("jsonrpc") != "2.0" or "method" not in body:
        raise errors.InvalidRequestError("The body must be one JSON-RPC 2.0 request.")
    if version.partition(".")[0] != "1":
        raise errors.VersionNotSupportedError("This agent speaks A2A 1.0. Send `A2A-Version: 1.0`.")
    method, params = str(body["method"]), body.get("params", {})
    if "PushNotification" in method:
        raise errors.PushNotificationNotSupportedError
    if method not in _METHODS:
        raise errors.MethodNotFoundError(f"The methods are {', '.join(_METHODS)}.")
    if not isinstance(params, dict):
        raise errors.InvalidParamsError("params must be an object.")
    try:
        return method, ParseDict(params, _METHODS[method][0](), ignore_unknown_fields=True)
    except (ParseError, TypeError, ValueError) as error:
        raise errors.InvalidParamsError(str(error)[:500]) from None


def _reply(call_id: str | int | None, result: Any) -> Json:
    fields = MessageToDict(result)
    if isinstance(result, types.ListTasksResponse):  # These are required, even when empty.
        fields = {"tasks": [], "nextPageToken": "", "pageSize": 0, "totalSize": 0} | fields
    return {"jsonrpc": "2.0", "id": call_id, "result": fields}


async def _stream(
    call_id: str | int | None, first: Any, rest: AsyncGenerator[Any, None]
) -> AsyncGenerator[Json, None]:
    async with aclosing(rest):
        try:
            yield _reply(call_id, to_stream_response(first))
            async for event in rest:
                yield _reply(call_id, to_stream_response(event))
        except errors.A2AError as error:
            yield build_error_response(call_id, error)
