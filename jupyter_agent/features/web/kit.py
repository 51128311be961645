"""Gives the general agent the web."""

import re
from collections.abc import Iterable

from ...agent.tool import Tool
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...analyst.tools.load_data import LoadDataTool
from .browser_tool import BrowserTool, browser
from .fetch_tool import FetchPageTool, fetch_page
from .permits import Permits
from .search_tool import WebSearchTool, web_search
from .session import Session


class WebKit(Kit):
    """One kit for the three tools, so that an answer about an address applies to them all."""

    def __init__(self, loader: LoadDataTool) -> None:
        self._loader, self._session = loader, Session()
        self._is_asked_to_browse = False

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        settings, approvals = run.settings, run.approvals
        self._is_asked_to_browse = bool(re.search(r"(?i)\b(browse|click|log ?in)", run.prompt))
        if run.is_small:
            return
        permits = Permits(approvals, settings.privacy)
        if settings.web:
            yield FetchPageTool(permits, self._loader, settings)
            # Under `schema` the model would see none of the results.
            if settings.searxng_url and settings.privacy != "schema":
                yield WebSearchTool(permits, settings)
        if settings.browser:
            yield BrowserTool(self._session, permits, self._loader, settings)

    def wanted(self) -> Iterable[str]:
        """Offering the browser at once saves the model a step."""
        return ["browser"] if self._is_asked_to_browse else []

    def known_tools(self) -> Iterable[Tool]:
        return [Tool(fetch_page), Tool(web_search), Tool(browser)]

    def end(self, *, stopped: bool) -> None:
        if stopped:
            self._session.close()
        else:
            self._session.disconnect()

    def close(self) -> None:
        self._session.close()

    def for_sub_agent(self) -> Kit:
        """Each agent has its own browser, so that none clicks on another's page."""
        return WebKit(self._loader)
