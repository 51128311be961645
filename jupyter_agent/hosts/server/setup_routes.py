"""Choosing a model, trying it, and handing the choice to a kernel."""

import asyncio
from dataclasses import replace

from jupyter_server.auth.decorator import authorized
from tornado import web

from ...base.stored_settings import Stored, read_store, write_store
from .handler import SETTINGS_RESOURCE, Handler, Json, RefusedError, in_thread
from .kernel_connection import open_connection

HAND_OVER_SECONDS = 5
TEST_SECONDS = 30

_REQUIRED: dict[str, type] = {"provider": str}
_OPTIONAL: dict[str, type] = {"model": str, "base_url": str, "key": str}


class SettingsHandler(Handler):
    auth_resource = SETTINGS_RESOURCE

    def initialize(self, saving: asyncio.Lock) -> None:
        self._saving = saving

    @web.authenticated
    @authorized
    async def get(self) -> None:
        self.finish(await in_thread(_describe))

    @web.authenticated
    @authorized
    async def put(self) -> None:
        choice = self.body(_REQUIRED, _OPTIONAL)
        async with self._saving:
            await in_thread(lambda: write_store(_with_choice(choice)))
        self.finish(await in_thread(_describe))

    @web.authenticated
    @authorized
    async def delete(self) -> None:
        """Forget one provider's key, and leave the chosen model as it is."""
        provider = self.get_query_argument("provider")
        async with self._saving:
            await in_thread(lambda: write_store(_without_key(provider)))
        self.finish(await in_thread(_describe))


class ModelTestHandler(Handler):
    auth_resource = SETTINGS_RESOURCE

    @web.authenticated
    @authorized
    async def post(self) -> None:
        choice = self.body(_REQUIRED, _OPTIONAL)
        try:
            ok, message = await asyncio.wait_for(in_thread(lambda: _try(choice)), TEST_SECONDS)
        except TimeoutError:
            ok = False
            message = (
                f"No reply came in {TEST_SECONDS} s. Check the address; "
                "if the server is still loading the model, try again."
            )
        self.finish({"ok": ok, "message": message})


class HandOverHandler(Handler):
    @web.authenticated
    @authorized(action="execute", resource="kernels")
    @authorized(action="read", resource=SETTINGS_RESOURCE)
    async def post(self, kernel_id: str) -> None:
        try:
            async with (
                asyncio.timeout(HAND_OVER_SECONDS),
                open_connection(self.kernel_manager, kernel_id) as connection,
            ):
                await connection.hand_over(read_store())
        except TimeoutError:
            raise RefusedError(
                504,
                f"The kernel didn't take the settings in {HAND_OVER_SECONDS} s. "
                "Run `%load_ext jupyter_agent` in it, and try again.",
            ) from None
        self.finish({})


def _describe() -> Json:
    from .choices import describe

    return describe(read_store())


def _with_choice(choice: Json) -> Stored:
    from .choices import with_choice

    return with_choice(read_store(), **choice)


def _without_key(provider: str) -> Stored:
    stored = read_store()
    if provider not in stored.accounts:
        return stored
    account = replace(stored.account(provider), key="", key_url="")
    return replace(stored, accounts={**stored.accounts, provider: account})


def _try(choice: Json) -> tuple[bool, str]:
    from .choices import try_model

    return try_model(_with_choice(choice), TEST_SECONDS)
