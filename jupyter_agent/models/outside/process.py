"""An outside agent's process, with one ACP session.

The SDKs are asynchronous and our loop is not, so they run on a thread of their own. Whatever the
agent says or asks for goes into one queue.
"""

import asyncio
import os
import sys
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any, cast

import acp
from acp import schema
from jupyter_core.paths import jupyter_data_dir
from mcp.types import CallToolResult

from ...agent.model import ToolSchema
from ...agent.observations import plain, shorten
from ...base import __version__, processes
from ...base.files import atomic_write
from ...base.quiet_threads import QUIET_THREAD, silence_quiet_threads
from ...base.settings import ENV_PREFIX
from .agents import OutsideAgent
from .endpoint import Address, serve_tools
from .images import encoded
from .launches import SERVER, TOKEN_VARIABLE, URL_VARIABLE, Launch, Target

START_SECONDS = 120
MAX_LINE_BYTES = 200_000_000
LAST_BYTES = 400
_LOGGED_OUT = acp.RequestError.auth_required().code

# Or an agent writes its own warnings into the model's reply.
_WE_CAN = schema.ClientCapabilities.model_validate({"session": {"notices": {}}})


@dataclass(frozen=True)
class Call:
    """Of one of our tools. The result's future is cancelled if the agent stops waiting."""

    name: str
    arguments: dict[str, Any]
    result: Future[CallToolResult] = field(default_factory=Future)


@dataclass(frozen=True)
class PermissionRequest:
    call: schema.ToolCallUpdate
    is_allowed: Future[bool] = field(default_factory=Future)


@dataclass(frozen=True)
class TurnEnded:
    reason: str


@dataclass(frozen=True)
class Failed:
    """The process is gone."""

    message: str


class AgentProcess:
    """Starts at once. It is also the SDK's `Client`, one that offers no files and no terminal."""

    def __init__(self, agent: OutsideAgent, tools: Sequence[ToolSchema]) -> None:
        #: The classes above, and ACP's session updates.
        self.inbox: SimpleQueue[object] = SimpleQueue()
        self.is_ready = False
        self.failure = ""
        self._agent, self._tools = agent, tools
        self._command = agent.command_line()
        self._prompts: asyncio.Queue[tuple[str, Sequence[bytes]]] = asyncio.Queue()
        self._closing = asyncio.Event()
        self._last_written: deque[int] = deque(maxlen=LAST_BYTES)
        if sys.platform == "win32":  # The kernel's own kind of loop can't start a program.
            self._loop = asyncio.ProactorEventLoop()
        else:
            self._loop = asyncio.new_event_loop()
        silence_quiet_threads()
        threading.Thread(target=self._run, name=QUIET_THREAD, daemon=True).start()

    def prompt(self, text: str, images: Sequence[bytes]) -> None:
        self._soon(self._prompts.put_nowait, (text, images))

    def cancel(self) -> None:
        self._soon(lambda: self._loop.create_task(self._connection.cancel(self._session)))

    def close(self) -> None:
        self._soon(self._closing.set)

    async def session_update(self, session_id: str, update: object, **meta: Any) -> None:
        self.inbox.put(update)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **meta: Any,
    ) -> schema.RequestPermissionResponse:
        self.inbox.put(request := PermissionRequest(tool_call))
        # Never "always", which the agent may write into the user's own settings.
        kind = "allow_once" if await asyncio.wrap_future(request.is_allowed) else "reject_once"
        for option in (option for option in options if option.kind == kind):
            chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def _on_call(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        self.inbox.put(call := Call(name, arguments))
        return await asyncio.wrap_future(call.result)

    def _soon(self, function: Any, *arguments: object) -> None:
        with suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(function, *arguments)

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve())
        except Exception as error:
            self._fail(error)
        self._fail(None)  # A sub-agent's thread may still be waiting.

    async def _serve(self) -> None:
        # Not the notebook's folder: an agent would obey the settings and hooks that it finds there.
        folder = Path(jupyter_data_dir(), "outside-agents", self._agent.name).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        async with AsyncExitStack() as stack:
            address = await stack.enter_async_context(serve_tools(self._tools, self._on_call))
            launch = self._agent.launch(Target(address.url, folder, [t.name for t in self._tools]))
            for name, text in launch.files.items():
                (folder / name).parent.mkdir(exist_ok=True)
                with atomic_write(folder / name) as file:
                    file.write(text.encode())
            command = [*self._command, *launch.flags]
            self._connection, process = await stack.enter_async_context(
                acp.spawn_agent_process(
                    cast(acp.Client, self),
                    *(processes.supervised(command) if os.name == "posix" else command),
                    env=_environment() | _variables(address) | dict(launch.env),
                    cwd=folder,
                    transport_kwargs={"stderr": asyncio.subprocess.PIPE, "limit": MAX_LINE_BYTES},
                )
            )
            assert process.stderr
            reading = asyncio.ensure_future(self._keep_last_written(process.stderr))
            talking = asyncio.ensure_future(self._talk(address, folder, launch))
            ends = [talking, *map(asyncio.ensure_future, (process.wait(), self._closing.wait()))]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            # By descent, since an agent's children may have left its process group.
            family = processes.find_descendants(process.pid)
            if not self._closing.is_set():
                await asyncio.wait([reading], timeout=0.2)
                self._fail(talking.exception() if talking.done() else None)
            talking.cancel()
        processes.end(lambda: family)

    async def _keep_last_written(self, errors: asyncio.StreamReader) -> None:
        while written := await errors.read(1 << 16):
            self._last_written.extend(written)

    async def _talk(self, address: Address, folder: Path, launch: Launch) -> None:
        connection = self._connection
        async with asyncio.timeout(START_SECONDS):
            client = schema.Implementation(name="jupyter-data-agent", version=__version__)
            greeting = await connection.initialize(acp.PROTOCOL_VERSION, _WE_CAN, client)
            can = greeting.agent_capabilities or schema.AgentCapabilities()
            has_http = bool(can.mcp_capabilities and can.mcp_capabilities.http)
            server = _over_http(address) if has_http else _over_stdio(address)
            session = await connection.new_session(
                str(folder), mcp_servers=[] if launch.has_server else [server], **launch.meta
            )
            if launch.mode:
                await connection.set_session_mode(session.session_id, launch.mode)
        self._session, self.is_ready = session.session_id, True
        sees_images = bool(can.prompt_capabilities and can.prompt_capabilities.image)
        while True:
            text, images = await self._prompts.get()
            blocks: list[Any] = [schema.TextContentBlock(type="text", text=text)]
            if sees_images:
                fields = (encoded(image) | {"type": "image"} for image in images)
                blocks += map(schema.ImageContentBlock.model_validate, fields)
            self.inbox.put(TurnEnded((await connection.prompt(self._session, blocks)).stop_reason))

    def _fail(self, error: BaseException | None) -> None:
        name, login = self._agent.name, self._agent.login
        if isinstance(error, acp.RequestError) and error.code == _LOGGED_OUT:
            how = f"Run `{login}`" if login else "Log in to it"
            message = f"{name} is not logged in. {how} in a terminal, and ask again."
        elif isinstance(error, acp.RequestError):
            cause = shorten(f"{error} {error.data or ''}".strip().rstrip("."), LAST_BYTES)
            message = f"{name} reported an error: {cause}. Check that it works in a terminal."
        else:
            what = "ended unexpectedly"
            if isinstance(error, TimeoutError):
                what = f"did not answer within {START_SECONDS} s"
            elif error and not isinstance(error, ConnectionError):
                what = f"broke off ({shorten(repr(error), LAST_BYTES)})"
            written = " ".join(plain(bytes(self._last_written).decode(errors="replace")).split())
            message = f"{name} {what}. Ask again, or check that it works in a terminal."
            message += f" It last wrote: {written}" if written else ""
        self.failure = self.failure or message
        self.inbox.put(Failed(self.failure))


def _environment() -> dict[str, str]:
    """The user's own, where the agent finds its login, less our settings and keys."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(ENV_PREFIX)}
    # Or the calls to our endpoint would go to the company's proxy, with their token.
    direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    return env | {"no_proxy": direct, "NO_PROXY": direct}


def _variables(address: Address) -> dict[str, str]:
    return {URL_VARIABLE: address.url, TOKEN_VARIABLE: address.token}


def _over_http(address: Address) -> schema.HttpMcpServer:
    header = schema.HttpHeader(name="Authorization", value=f"Bearer {address.token}")
    return schema.HttpMcpServer(type="http", name=SERVER, url=address.url, headers=[header])


def _over_stdio(address: Address) -> schema.McpServerStdio:
    values = _variables(address)
    return schema.McpServerStdio(
        name=SERVER,
        command=sys.executable,
        args=["-P", "-m", f"{__package__}.bridge"],
        env=[schema.EnvVariable(name=name, value=value) for name, value in values.items()],
    )
