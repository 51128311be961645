"""Tells the model which documents the project has, and gives it the tools to read them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from ...agent.messages import Briefing
from ...agent.tool import Tool
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...base.ranking import Index
from ...data.values import listed
from .project import Project, RefusedError
from .search import DOCUMENT
from .tools import ReadTool, SearchTool, project_read, project_search

#: It is spent on every prompt.
WALK_SECONDS = 0.25
NAMES_BUDGET = 240
MAX_RANKED = 300

_FACT = "documents"
# Among many documents, those with such names are the likeliest to explain the data.
_USUAL_NAMES = "data dictionary codebook glossary schema definitions metrics columns readme"


class DocumentsKit(Kit):
    def __init__(self) -> None:
        self._run: AnalystRun | None = None
        self._documents: list[str] = []

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._run, self._documents = run, []
        can_call = not run.is_small and run.tool_choice != "none"
        if can_call and not run.privacy.screen:
            with suppress(RefusedError):
                project = Project()
                self._documents = [
                    *map(project.name_of, project.walk(DOCUMENT, WALK_SECONDS).files)
                ]
        return [SearchTool(run), ReadTool(run)]

    def known_tools(self) -> Iterable[Tool]:
        return [Tool(project_search), Tool(project_read)]

    def wanted(self) -> list[str]:
        assert self._run
        run = self._run
        names = ["project_search", "project_read"] if self._documents else []
        return [name for name in names if run.tools.get(name) and not run.approvals.denies(name)]

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        assert self._run
        if focus != self._run.prompt or not self.wanted():
            return Briefing()
        sent = known.get(_FACT, "").splitlines()
        if not (new := [name for name in self._documents[:MAX_RANKED] if name not in sent]):
            return Briefing()
        hits = Index({name: name for name in new}).search(f"{_USUAL_NAMES} {focus}")
        names = listed([*dict.fromkeys([*(hit.key for hit in hits), *new])], NAMES_BUDGET)
        heading = "More documents" if sent else "Documents, which may say what the data means"
        return Briefing(f"{heading}: {names}", {_FACT: "\n".join(sent + new)})

    def for_sub_agent(self) -> Kit:
        return DocumentsKit()

    def for_preview(self) -> Kit:
        return DocumentsKit()
