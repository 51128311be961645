"""Our own connection to a kernel, over its sockets, or a gateway's or a server's WebSocket.

Replies on the shell and control channels go to the sender alone, and nothing is published on
iopub, so no page sees what passes here.
"""

import asyncio
import json
import queue
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol

from jupyter_client.jsonutil import json_default
from jupyter_client.session import Session
from jupyter_core.utils import ensure_async
from jupyter_server.gateway.gateway_client import GatewayClient
from jupyter_server.gateway.managers import GatewayKernelManager
from jupyter_server.utils import url_escape, url_path_join
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import WebSocketClientConnection, WebSocketError, websocket_connect

from ...base.errors import AgentError
from ...base.stored_settings import Stored
from .handler import Json, RefusedError

WATCH_SECONDS = 0.5
# A run's last event has all its outputs.
MAX_MESSAGE_BYTES = 1 << 30

IN_KERNEL = "__import__('jupyter_agent.hosts.kernel.api_runs', fromlist=['_'])"
UPGRADE = "Install the same version of jupyter-data-agent for the kernel and for the server."
_GONE = "The kernel died, or was restarted or shut down. Ask again once it is running."


class Transport(Protocol):
    async def request(self, channel: str, kind: str, content: Json) -> Json | None:
        """The reply's content, however long it takes; None if the kernel ends or restarts."""

    def close(self) -> None: ...


async def _open_transport(manager: Any) -> Transport:
    if isinstance(manager, GatewayKernelManager):
        return await WebSocketTransport().open(_gateway_request(str(manager.kernel_id)))
    return SocketTransport(manager)


def _gateway_request(kernel_id: str) -> HTTPRequest:
    gateway = GatewayClient.instance()
    url = url_path_join(
        gateway.ws_url or "", gateway.kernels_endpoint, url_escape(kernel_id), "channels"
    )
    return HTTPRequest(f"{url}?session_id={uuid.uuid4().hex}", **gateway.load_connection_args())


class SocketTransport:
    def __init__(self, manager: Any) -> None:
        self._manager = manager
        self._client = manager.client()
        self._ready = manager.ready  # Each start and shutdown makes a new one.
        # The id is also the sockets' name, and a kernel answers only one socket of each name.
        self._client.session.session = uuid.uuid4().hex
        self._client.start_channels(iopub=False, stdin=False, hb=False)

    async def request(self, channel: str, kind: str, content: Json) -> Json | None:
        socket = getattr(self._client, f"{channel}_channel")
        request = self._client.session.msg(kind, content)
        socket.send(request)
        while True:
            with suppress(queue.Empty):
                reply = await socket.get_msg(timeout=WATCH_SECONDS)
                if reply["parent_header"].get("msg_id") == request["header"]["msg_id"]:
                    return dict(reply["content"])
            if self._manager.ready is not self._ready or (
                self._ready.done() and not await ensure_async(self._manager.is_alive())
            ):
                return None

    def close(self) -> None:
        self._client.stop_channels()


class WebSocketTransport:
    """Jupyter's own client for a gateway sends no token, and blocks the event loop."""

    def __init__(self) -> None:
        self._session = Session()
        self._socket: WebSocketClientConnection
        self._replies: dict[str, asyncio.Future[Json | None]] = {}
        self._is_gone = False

    async def open(self, request: HTTPRequest) -> "WebSocketTransport":
        try:
            self._socket = await websocket_connect(
                request,
                on_message_callback=self._on_message,
                max_message_size=MAX_MESSAGE_BYTES,
            )
        except (OSError, HTTPClientError, WebSocketError) as error:
            raise RefusedError(
                502,
                f"This kernel's server or gateway can't be reached ({error}). Check that it runs.",
            ) from None
        return self

    async def request(self, channel: str, kind: str, content: Json) -> Json | None:
        if self._is_gone:
            return None
        request = self._session.msg(kind, content) | {"channel": channel}
        self._replies[request["msg_id"]] = reply = asyncio.Future[Json | None]()
        try:
            await self._socket.write_message(json.dumps(request, default=json_default))
            return await reply
        except WebSocketError:
            return None
        finally:
            del self._replies[request["msg_id"]]

    def close(self) -> None:
        self._socket.close()

    def _on_message(self, text: str | bytes | None) -> None:
        if isinstance(text, bytes):
            return  # A widget's buffers.
        message = json.loads(text) if text else None
        if message is None or _reports_kernel_end(message):
            self._is_gone = True
            for request_id in self._replies:
                self._resolve(request_id, None)
        elif message["channel"] != "iopub":
            self._resolve(message["parent_header"].get("msg_id"), message["content"])

    def _resolve(self, request_id: str, content: Json | None) -> None:
        if (reply := self._replies.get(request_id)) and not reply.done():
            reply.set_result(content)


def _reports_kernel_end(message: Json) -> bool:
    state = message["content"].get("execution_state")
    return message["header"]["msg_type"] == "shutdown_reply" or state in ("restarting", "dead")


def find_kernel(kernels: Any, kernel_id: str) -> Any:
    if kernel_id not in kernels:
        raise RefusedError(404, "There is no kernel with this id. GET api/kernels lists them.")
    manager = kernels.get_kernel(kernel_id)
    try:
        language = manager.kernel_spec.language
    except (AttributeError, KeyError):  # A gateway's kernel has its spec elsewhere.
        return manager
    if language and not language.lower().startswith("python"):
        raise RefusedError(400, f"This kernel runs {language}. Choose a Python kernel.")
    return manager


@asynccontextmanager
async def open_connection(kernels: Any, kernel_id: str) -> AsyncIterator["Connection"]:
    connection = Connection(await _open_transport(find_kernel(kernels, kernel_id)))
    try:
        yield connection
    finally:
        await connection.close()


class Connection:
    """Its calls wait for as long as the kernel lives, and raise when it ends or restarts."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._lock = asyncio.Lock()
        self._is_closed = False

    async def close(self) -> None:
        async with self._lock:  # Another route may be waiting for a reply.
            self._is_closed = True
            self._transport.close()

    async def control(self, action: str, **details: object) -> Json:
        """The reply is empty once the connection is closed."""
        from ...notebook.protocol import CONTROL_NAME

        async with self._lock:
            if self._is_closed:
                return {}
            reply = await self._request(
                "control", f"{CONTROL_NAME}_request", {"action": action, **details}
            )
        if reply["status"] != "ok":
            raise RefusedError(502, f"The kernel refused this: {reply.get('evalue')}. {UPGRADE}")
        return reply

    async def load_agent(self) -> None:
        # As an expression, because only we then get its error.
        reply = await self.execute(loaded=f"{IN_KERNEL}.prepare()")
        _check_loaded(reply.get("user_expressions", {}).get("loaded", reply))

    async def hand_over(self, stored: Stored) -> None:
        if not (await self.control("settings", stored=stored.to_json())).get("received"):
            raise RefusedError(502, f"The kernel can't take the panel's settings. {UPGRADE}")

    async def execute(self, code: str = "", **expressions: str) -> Json:
        """In its turn, and with no trace in the kernel's history or in any page."""
        content = {
            "code": code,
            "silent": True,
            "store_history": False,
            "user_expressions": expressions,
            "allow_stdin": False,
            "stop_on_error": False,
        }
        while True:
            reply = await self._request("shell", "execute_request", content)
            if reply["status"] != "aborted":
                return reply
            await asyncio.sleep(0.1)  # A cell ahead of it failed, and took the queue with it.

    async def _request(self, channel: str, kind: str, content: Json) -> Json:
        if (reply := await self._transport.request(channel, kind, content)) is None:
            raise RefusedError(409, _GONE)
        return reply


def _check_loaded(result: Json) -> None:
    if result["status"] == "ok" and "data" in result:
        return
    cause = f"{result.get('ename')}: {result.get('evalue')}"
    if cause == "ModuleNotFoundError: No module named 'jupyter_agent'":
        raise AgentError(
            "This kernel lacks the package. Install jupyter-data-agent in its environment, "
            "as you did for the server, and ask again."
        )
    if "ename" not in result:
        raise AgentError("This is no IPython kernel. Choose one that is.")
    raise AgentError(f"The kernel can't load the agent ({cause}). {UPGRADE}")
