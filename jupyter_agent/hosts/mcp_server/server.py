"""The MCP server on stdio: calls, their cancelling, and questions for the user."""

import asyncio
import os
import secrets
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ...base import __version__
from ...base.markdown import fenced
from ...models.outside.mcp_tools import tool_list, tool_result, with_progress
from ..server.handler import Json
from .calls import Call
from .notebook import Notebook
from .tools import INSTRUCTIONS, schemas

Context = ServerRequestContext[Any]

#: For a step to stop, and its cell to be saved, once the client has gone.
CLOSE_SECONDS = 10
# With a field to fill in, because some clients accept an empty form without showing it.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Allow it"}},
    "required": ["approve"],
}


class CallUnderWay:
    """In newer MCP a question ends the request, and the client comes back with the reply."""

    def __init__(
        self, notebook: Notebook, context: Context, asked: types.CallToolRequestParams
    ) -> None:
        session, known = context.session, context.session.client_params
        forms = session.client_capabilities and session.client_capabilities.elicitation
        can_ask = bool(forms and (forms.form is not None or forms.url is None))
        client = known.client_info.name if known else "An MCP client"
        self.call = Call(asked.name, asked.arguments or {}, client, self._ask if can_ask else None)
        self.result = asyncio.ensure_future(notebook.call(self.call))
        self._question: asyncio.Future[Json] = asyncio.Future()
        self._is_approved: asyncio.Future[bool] = asyncio.Future()

    async def next_question(self) -> str | None:
        """None once there is a result."""
        await asyncio.wait([self.result, self._question], return_when=asyncio.FIRST_COMPLETED)
        if self.result.done():
            return None
        question, self._question = self._question.result(), asyncio.Future()
        return "\n\n".join(
            filter(
                None, [question["text"], question["code"] and fenced(question["code"], "python")]
            )
        )

    def reply(self, reply: object) -> None:
        accepted = isinstance(reply, types.ElicitResult) and reply.action == "accept"
        if not self._is_approved.done():
            filled = getattr(reply, "content", None) or {}
            self._is_approved.set_result(accepted and filled.get("approve", True) is True)

    async def _ask(self, question: Json) -> str:
        self._is_approved = asyncio.Future()
        if not self._question.done():
            self._question.set_result(question)
        return str(question["choices"][0 if await self._is_approved else -1])


class NotebookServer:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._tools = schemas()
        self._under_way: set[CallUnderWay] = set()
        #: Those whose question is with the client, by the token that it has to bring back.
        self._waiting: dict[str, CallUnderWay] = {}

    async def serve(self) -> None:
        server = Server(
            "jupyter-agent",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        with suppress(NotImplementedError):  # Windows.
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, self._exit)
        try:
            async with stdio_server() as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())
        finally:
            await self._close()

    async def _close(self) -> None:
        for work in self._under_way:
            work.call.stopped.set()
        if self._under_way:
            await asyncio.wait([work.result for work in self._under_way], timeout=CLOSE_SECONDS)
        await self._notebook.close()

    def _exit(self) -> None:
        """Nothing can cancel the thread that reads stdin, so Python would not end by itself."""
        asyncio.ensure_future(self._close()).add_done_callback(lambda closing: os._exit(0))

    async def _list_tools(self, context: Context, parameters: object) -> types.ListToolsResult:
        return tool_list(self._tools)

    async def _call_tool(
        self, context: Context, asked: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if asked.request_state is None:
            work = self._start(context, asked)
        elif asked.request_state in self._waiting:
            work = self._waiting.pop(asked.request_state)
            work.reply((asked.input_responses or {}).get("approval"))
        else:
            return tool_result(
                "This question is no longer open. The step was refused.", failed=True
            )
        try:
            while question := await with_progress(context, work.next_question()):
                if not context.session.can_send_request:
                    return self._hand_over(work, question)
                work.reply(await _elicit(context, question))
        except asyncio.CancelledError:
            work.call.stopped.set()
            raise
        result = work.result.result()
        return tool_result(result["text"], result.get("images", ()), failed=result["failed"])

    def _start(self, context: Context, asked: types.CallToolRequestParams) -> CallUnderWay:
        while self._waiting:  # A client that drops a question has no request left to cancel.
            self._waiting.popitem()[1].call.stopped.set()
        work = CallUnderWay(self._notebook, context, asked)
        self._under_way.add(work)
        work.result.add_done_callback(lambda result: self._under_way.discard(work))
        return work

    def _hand_over(self, work: CallUnderWay, question: str) -> types.InputRequiredResult:
        self._waiting[token := secrets.token_urlsafe()] = work
        form = types.ElicitRequestFormParams(message=question, requested_schema=_FORM)
        return types.InputRequiredResult(
            input_requests={"approval": types.ElicitRequest(params=form)}, request_state=token
        )


async def _elicit(context: Context, question: str) -> types.ElicitResult | None:
    try:
        return await with_progress(
            context, context.session.elicit_form(question, _FORM, context.request_id)
        )
    except MCPError:
        return None


def serve(path: Path | None) -> None:
    asyncio.run(NotebookServer(Notebook(path)).serve())
