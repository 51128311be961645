"""A2A's two addresses, behind Jupyter's authentication. Only `a2a/` imports the SDK."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cached_property
from typing import TYPE_CHECKING

from jupyter_core.utils import ensure_async
from jupyter_server.auth.decorator import authorized
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from tornado import web

from ...base.errors import AgentError
from ...base.settings import Settings, load_settings
from . import run_routes
from .handler import API_PATH, SETTINGS_RESOURCE, Handler, Json, RefusedError
from .runs import Runs

if TYPE_CHECKING:
    from .a2a.service import Service

CARD_PATH = ".well-known/agent-card.json"


def is_enabled(app: ServerApp) -> bool:
    own = dict(app.config.get(Settings.__name__, {}))
    try:
        return bool(load_settings({"a2a": own.get("a2a")}).a2a)
    except AgentError as error:
        app.log.warning("A2A stays off. %s", error)
        return False


class A2A:
    def __init__(self, app: ServerApp, runs: Runs, is_enabled: bool) -> None:
        self._app, self._runs, self.is_enabled = app, runs, is_enabled

    @cached_property
    def service(self) -> "Service":
        if not self.is_enabled:
            raise RefusedError(404, "A2A is off. Start the server with --JupyterAgent.a2a=True.")
        try:
            from .a2a.service import Service
        except ImportError as error:
            raise RefusedError(
                501,
                f"A2A needs its SDK ({error}). Install jupyter-data-agent for the server again, "
                "with the extra: pip install '.[a2a]'",
            ) from None
        return Service(self._app, self._runs)


class CardHandler(Handler):
    def initialize(self, a2a: A2A) -> None:
        self.a2a = a2a

    @web.authenticated
    @authorized(action="read", resource="api")
    def get(self) -> None:
        path = url_path_join(self.base_url, API_PATH, "a2a")
        self.finish(self.a2a.service.card(f"{self.request.protocol}://{self.request.host}{path}"))


class TasksHandler(run_routes.RunHandler):
    def initialize(self, runs: Runs, a2a: A2A) -> None:  # type: ignore[override]
        super().initialize(runs)
        self.a2a = a2a

    @web.authenticated
    @authorized(action="execute")
    @authorized(action="read", resource=SETTINGS_RESOURCE)
    async def post(self) -> None:
        service, user = self.a2a.service, self.current_user
        may_start: bool = await ensure_async(
            self.authorizer.is_authorized(self, user, "write", "kernels")
        )
        version = self.request.headers.get("A2A-Version", "")
        reply = await service.call(self.json(), version, may_start_kernel=may_start)
        if isinstance(reply, dict):
            self.finish(reply)
        else:
            await self.stream(self._relay(reply))

    async def _relay(self, replies: AsyncGenerator[Json, None]) -> None:
        async with aclosing(replies):
            coming = asyncio.ensure_future(anext(replies, None))
            try:
                while True:
                    await asyncio.wait([coming], timeout=run_routes.KEEP_ALIVE_SECONDS)
                    if not coming.done():
                        self.write(run_routes.KEEP_ALIVE)
                    elif reply := coming.result():
                        self.write(f"data: {json.dumps(reply)}\n\n")
                        coming = asyncio.ensure_future(anext(replies, None))
                    else:
                        return
                    await self.flush()
            finally:
                coming.cancel()
                await asyncio.wait([coming])
