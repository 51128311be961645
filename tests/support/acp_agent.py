"""A scripted ACP agent on the official SDKs. It takes an outside agent's and its model's place.

As a program: acp_agent.py FOLDER [stdio]. Each prompt takes the next turn from the folder's script.
"""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import acp
import httpx2
from acp import schema
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


class Script:
    """The test's end. A turn is a list of actions, each a method's name and its arguments."""

    def __init__(self, folder, *options):
        self.folder = folder
        self.command = [sys.executable, __file__, str(folder), *options]
        folder.mkdir()
        (folder / "log").touch()

    def turns(self, *turns):
        (self.folder / "script").write_text(json.dumps(turns))

    def heard(self, kind):
        lines = (self.folder / "log").read_text().splitlines(keepends=True)
        entries = (json.loads(line) for line in lines if line.endswith("\n"))
        return [value for name, value in entries if name == kind]


def step(code):
    return "call", "python", {"code": code}


def say(text):
    return "say", text


class ScriptedAgent:
    def __init__(self, folder, has_http):
        self._folder, self._has_http = folder, has_http
        self._stack, self._calls, self._turn = AsyncExitStack(), 0, None

    def on_connect(self, connection):
        self._connection = connection

    def _log(self, kind, value):
        with (self._folder / "log").open("a") as log:
            print(json.dumps([kind, value]), file=log)

    async def initialize(self, protocol_version, **rest):
        self._log("process", {"pid": os.getpid(), "env": dict(os.environ)})
        mcp = schema.McpCapabilities(http=self._has_http)
        can = schema.AgentCapabilities(mcp_capabilities=mcp)
        return schema.InitializeResponse(protocol_version=protocol_version, agent_capabilities=can)

    async def new_session(self, cwd, mcp_servers, **rest):
        if (self._folder / "logged out").exists():
            raise acp.RequestError.auth_required()
        (server,) = mcp_servers
        if self._has_http:
            self._log("url", server.url)
            headers = {header.name: header.value for header in server.headers}
            http = httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False)
            target = streamable_http_client(server.url, http_client=http)
        else:
            env = {variable.name: variable.value for variable in server.env}
            target = StdioServerParameters(command=server.command, args=server.args, env=env)
        connected = asyncio.Event()

        async def hold():  # A client must be closed by the task that opened it.
            async with Client(target, mode="legacy") as self._mcp:
                connected.set()
                await asyncio.Future()

        self._holding = asyncio.ensure_future(hold())
        await connected.wait()
        self._log("tools", [tool.name for tool in (await self._mcp.list_tools()).tools])
        return schema.NewSessionResponse(session_id="only")

    async def prompt(self, prompt, session_id, **rest):
        self._log("prompt", prompt[0].text)
        script = self._folder / "script"
        actions, *later = json.loads(script.read_text())
        script.write_text(json.dumps(later))

        async def act():
            for name, *arguments in actions:
                await getattr(self, f"_{name}")(*arguments)

        self._turn = asyncio.ensure_future(act())
        await asyncio.wait([self._turn])
        if self._turn.cancelled():
            return schema.PromptResponse(stop_reason="cancelled")
        self._turn.result()
        return schema.PromptResponse(stop_reason="end_turn")

    async def cancel(self, session_id, **rest):
        self._log("cancel", session_id)
        if not (self._folder / "deaf").exists():
            self._turn.cancel()

    async def _update(self, update):
        await self._connection.session_update(session_id="only", update=update)

    async def _say(self, text):
        await self._update(
            schema.AgentMessageChunk(
                session_update="agent_message_chunk",
                content=schema.TextContentBlock(type="text", text=text),
            )
        )

    async def _plan(self, statuses):
        entries = [
            schema.PlanEntry(content=k, status=v, priority="low") for k, v in statuses.items()
        ]
        await self._update(schema.AgentPlanUpdate(session_update="plan", entries=entries))

    async def _is_permitted(self, title, kind, given):
        self._calls += 1
        call_id = str(self._calls)
        await self._update(
            schema.ToolCallStart(
                session_update="tool_call",
                tool_call_id=call_id,
                title=title,
                kind=kind,
                raw_input=given,
            )
        )
        options = [
            schema.PermissionOption(option_id=kind, name=kind, kind=kind)
            for kind in ("allow_always", "allow_once", "reject_once")
        ]
        reply = await self._connection.request_permission(
            session_id="only",
            tool_call=schema.ToolCallUpdate(tool_call_id=call_id),
            options=options,
        )
        return reply.outcome.option_id

    async def _call(self, name, arguments):
        assert await self._is_permitted(f"kernel_{name}", "other", arguments) == "allow_once"
        self._log("result", (await self._mcp.call_tool(name, arguments)).content[0].text)

    async def _give_up(self, code, once_there_is):
        calling = asyncio.ensure_future(self._call("python", {"code": code}))
        while not Path(once_there_is).exists():
            await asyncio.sleep(0.02)
        calling.cancel()
        await asyncio.wait([calling])
        await self._mcp.send_ping()  # It comes after the notice of cancelling.
        self._log("gave up", code)

    async def _shell(self, title, command):
        choice = await self._is_permitted(title, "execute", {"command": command})
        self._log("permission", choice)
        status = "completed" if choice == "allow_once" else "failed"
        await self._update(
            schema.ToolCallProgress(
                session_update="tool_call_update", tool_call_id=str(self._calls), status=status
            )
        )

    async def _hang(self):
        self._log("hanging", True)
        await asyncio.Future()

    async def _crash(self, last_words):
        print(last_words, file=sys.stderr, flush=True)
        os._exit(3)

    async def _fail(self, message):
        raise acp.RequestError(-32603, message)


if __name__ == "__main__":
    asyncio.run(acp.run_agent(ScriptedAgent(Path(sys.argv[1]), "stdio" not in sys.argv[2:])))
