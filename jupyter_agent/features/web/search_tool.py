"""Searching the web, through the SearXNG server that the user has set."""

import json
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode, urlsplit

from ...agent.rules import Rule
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...base.settings import Settings
from .addresses import Endpoint, WebError, endpoint_of, safe_error
from .permits import Permits, Route

MAX_RESULTS = 8
MAX_REPLY_BYTES = 2_000_000


def web_search(query: str, page: int = 1) -> None:
    """Search the web: look up or find sources, news and data online, on the internet."""


class WebSearchTool(Tool):
    # The tool asks for approval itself, as `--privacy local` needs that at every approval level.
    _kind, _is_evidence = "steps", False

    def __init__(self, permits: Permits, settings: Settings) -> None:
        super().__init__(web_search)
        self._permits, self._server = permits, settings.searxng_url
        self._is_local = settings.privacy == "local"

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        if not (query := arguments["query"].strip()):
            raise BadArgumentsError("query is empty")
        if approvals := context.approvals:
            if self._is_local:  # Even a server on this machine passes the query on.
                rules = [Rule("ask", self.name, ""), *approvals.rules]
                approvals = replace(approvals, level="risky", rules=rules)
            decision = approvals.of_call(self.name, query, is_step=True)
            if decision.refusal:
                return ToolResult.said(f"{decision.refusal} Nothing was sent.", failed=True)
            query = decision.edited or query
        try:
            with context.interrupts.limited(context.timeout), context.interrupts.allowed():
                found = self._search(query, max(arguments["page"], 1))
        except WebError as error:
            return ToolResult(f"The search failed. {error}", failed=True, safe=error.safe)
        return ToolResult(f"Results for {query}:\n\n{found}")

    def _search(self, query: str, page: int) -> str:
        from .fetching import fetch

        try:
            own, parts = endpoint_of(self._server), urlsplit(self._server)
        except WebError:
            raise safe_error(
                "The searxng_url setting must be an http:// or https:// address."
            ) from None

        def router(endpoint: Endpoint, url: str) -> Route:
            permits = self._permits
            return (
                permits.route_to_configured(endpoint)
                if endpoint == own
                else permits.route(endpoint, url)
            )

        asked = urlencode({"q": query, "format": "json", "pageno": page})
        url = parts._replace(
            path=parts.path.rstrip("/").removesuffix("/search") + "/search",
            query="&".join(filter(None, [parts.query, asked])),
        )
        with fetch(url.geturl(), router) as fetched:
            if fetched.status == 403:
                raise safe_error(
                    "SearXNG refused. Its settings.yml must have json in search.formats."
                )
            if fetched.status != 200:
                raise safe_error(f"SearXNG answered with status {fetched.status}.")
            body, _ = fetched.read(MAX_REPLY_BYTES)
        try:
            reply = json.loads(body)
            entries = [_entry(result) for result in reply["results"][:MAX_RESULTS]]
        except (ValueError, KeyError, TypeError, AttributeError):
            raise safe_error(
                "The reply was not SearXNG's. Check the searxng_url setting."
            ) from None
        if not entries and reply.get("unresponsive_engines"):
            raise safe_error("Nothing was found, and some of SearXNG's engines did not answer.")
        return "\n\n".join(entries) or "None."


def _entry(result: dict[str, Any]) -> str:
    parts = (result.get(name) or "" for name in ("title", "url", "publishedDate", "content"))
    return "\n".join(filter(None, (" ".join(str(part).split())[:500] for part in parts)))
