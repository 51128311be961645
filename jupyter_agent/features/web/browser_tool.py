"""The browser, for pages that need scripts, forms or clicks."""

import os
import time
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import urljoin

from pydantic import BeforeValidator

from ...agent.actions import ActionTaken, IrreversibleAction
from ...agent.approvals import Decision
from ...agent.effects import Effect
from ...agent.events import Notice
from ...agent.tool import Tool, ToolContext, ToolResult
from ...analyst.tools.load_data import LoadDataTool
from ...base.errors import UsageError
from ...base.settings import Settings
from ...data.figures.pictures import for_the_model
from ...safety.guard.places import reading
from . import saving
from .addresses import Endpoint, WebError, endpoint_of, safe_error
from .fetch_tool import WITHHELD, text_size
from .permits import Permits, RefusedError, Route, require
from .session import Message, Session

# Chromium gives a connection up after 30 s.
LATE_SECONDS = 29
MAX_BLOCKED_NAMED = 5
# Scripts report on their visitors without end. After this many, only their sites are named.
MAX_SENT_NAMED = 10

Action = Literal[
    "goto",
    "back",
    "forward",
    "wait",
    "scroll",
    "fill",
    "select",
    "click",
    "double_click",
    "hover",
    "press",
    "focus",
    "clear",
    "drag",
    "upload",
    "read",
    "screenshot",
    "table",
    "download",
    "close",
]
# Models give seconds and years as numbers, and null for what they leave out.
Text = Annotated[str, BeforeValidator(lambda given: "" if given is None else str(given))]


def browser(action: Action, target: Text = "", value: Text = "") -> None:
    """Browse a website in Chromium, for a web page with JavaScript, a form, a login or buttons \
to click. target: an element's reference, such as e3. value: the URL (goto), text (fill), option \
(select), key (press), seconds or text (wait), down|up|top|bottom (scroll), reference to drop on \
(drag), character to start at (read) or file path (upload, table, download). table and download \
save and load the data."""


class BrowserTool(Tool):
    _is_evidence = False

    def __init__(
        self, session: Session, permits: Permits, loader: LoadDataTool, settings: Settings
    ) -> None:
        super().__init__(browser)
        self._session, self._permits, self._loader = session, permits, loader
        self._settings = settings
        #: Why each endpoint that the page wanted during this call was not reached.
        self._blocked: dict[Endpoint, WebError] = {}
        self._refusals_before = 0
        self._reported: set[str] = set()

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        action, target, value = arguments["action"], arguments["target"], arguments["value"]
        if action == "close":
            self._session.close()
            return ToolResult("The browser is closed.", afterwards="The browser was closed.")
        interrupts = context.interrupts
        self._blocked, self._refusals_before = {}, self._permits.refusals
        try:
            with interrupts.limited(context.timeout), interrupts.allowed():
                reply = self._perform(action, target.strip(), value, context)
                if "file" in reply:
                    with open(reply["file"], "rb") as file:
                        blocks = saving.blocks_of(file)
                        path = saving.save(blocks, value, reply["name"], reply["url"], context)
        except UsageError as error:
            return ToolResult.said(str(error), failed=True)
        except WebError as error:
            return self._with_blocked(ToolResult(str(error), failed=True, safe=error.safe))
        except KeyboardInterrupt:
            self._session.close()  # The page must not go on with what it was doing.
            raise
        if "file" in reply:
            return saving.load(path, reply["url"], self._loader, context, reply.get("notes", ()))
        if "picture" in reply:
            pictures = for_the_model([{"data": {"image/png": reply["picture"]}}])
            safe = "The screenshot is withheld."
            return ToolResult(f"A screenshot of {reply['url']}", images=pictures, safe=safe)
        return self._with_blocked(_state(reply))

    def _perform(self, action: str, target: str, value: str, context: ToolContext) -> Message:
        if action == "goto":
            value = (value or target).strip()
            self._permits.route(endpoint_of(value), value)
            self._session.open(self._settings.chromium)
        elif not self._session.is_open:
            raise safe_error("No page is open. Begin with goto.")
        if action == "upload":
            value, endpoint = self._file_to_upload(target, value, context)
        elif action == "table":
            saving.check_table_name(value)
        reply = self._call(action, target, value, context)
        if action == "upload":
            self._report(context, f"gave the file {value} to a page of {endpoint}")
        if reply["warning"]:
            context.emit(Notice(text=reply["warning"]))
        return reply

    def _call(self, action: str, target: str, value: str, context: ToolContext) -> Message:
        request: Message = {"action": action, "target": target, "value": value}
        request["size"] = text_size(self._settings)
        request["may_guess"] = self._settings.privacy != "schema"
        return self._session.call(request, self._route, partial(self._report_sent, context))

    def _report_sent(self, context: ToolContext, what: str, url: str) -> None:
        """Browsing leaves no cell, so this is the only trace of it, for the user and for undo."""
        address = saving.public_part(url)
        if what != "a form" and len(self._reported) >= MAX_SENT_NAMED:
            what, address = "more data", urljoin(address, "/")
        self._report(context, f"sent {what} to {address}")

    def _report(self, context: ToolContext, what: str) -> None:
        if what not in self._reported:
            self._reported.add(what)
            context.emit(Notice(text=f"The browser {what}. That can't be undone."))
            context.emit(ActionTaken(action=IrreversibleAction(f"the browser {what}")))

    def _route(self, endpoint: Endpoint, url: str) -> Route | None:
        # One no is enough: a page that wants a hundred ports must not ask a hundred times.
        may_ask = self._permits.refusals == self._refusals_before
        began = time.monotonic()
        try:
            route = self._permits.route(endpoint, url, may_ask=may_ask)
        except WebError as error:
            self._blocked[endpoint] = error
            return None
        if time.monotonic() - began > LATE_SECONDS:
            self._blocked[endpoint] = safe_error(
                "It is allowed now, but the page gave up. Load it again."
            )
        return route

    def _file_to_upload(self, target: str, path: str, context: ToolContext) -> tuple[str, Endpoint]:
        real = os.path.realpath(path := os.path.expanduser(path))
        if not os.path.isfile(real):
            raise safe_error("There is no such file to upload. Give its path as the value.")
        endpoint = endpoint_of(self._call("locate", target, "", context)["url"])
        if approvals := context.approvals:
            wanted = f"# Upload to {endpoint}\n{real}"
            if saving.is_outside(real):
                require(approvals.denial([Effect("outside", real)]) or Decision())
                question = f"Upload {real}, from outside the working folder, to {endpoint}?"
                if approvals.level != "none" and not approvals.dialogue.confirm(question):
                    why = "It takes the user's approval to upload from outside the working folder."
                    raise RefusedError(Decision(why))
            require(approvals.of_effects(wanted, reading(path)))
        # A public site may be read unasked, but gets no file unasked.
        self._permits.ask(endpoint, real, "Upload this file.")
        return real, endpoint

    def _with_blocked(self, result: ToolResult) -> ToolResult:
        blocked = list(self._blocked.items())[:MAX_BLOCKED_NAMED]
        if not blocked:
            return result
        lines = [f"Not connected to {endpoint}. {why}" for endpoint, why in blocked]
        safe = dict.fromkeys(f"A connection was not made. {why.safe}" for _, why in blocked)
        return replace(
            result,
            text="\n".join([*lines, result.text]),
            safe="\n".join([*safe, result.safe or ""]).strip(),
        )


def _state(reply: Message) -> ToolResult:
    heading = [*reply["remarks"], f"{reply['title']} ({reply['url']})".strip()]
    return ToolResult(
        "\n".join([*heading, reply["text"]]),
        safe=f"{WITHHELD} {reply['structure']}".strip(),
        afterwards="\n".join([*heading, "[The page's text was dropped. read shows it again.]"]),
    )
