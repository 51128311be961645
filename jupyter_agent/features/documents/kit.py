"""Tells the model which documents the project has, and gives it the tools to read them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice

from ...agent.events import Notice
from ...agent.messages import Briefing, joined
from ...agent.tool import Tool
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...base.ranking import Index
from ...base.text import counted
from ...data.values import listed
from .dbt import DBT_FILE, DbtDocs, read_dbt
from .project import Project, RefusedError
from .search import DOCUMENT
from .tools import ReadTool, SearchTool, project_read, project_search

#: It is spent on every prompt.
WALK_SECONDS = 0.25
NAMES_BUDGET = 240
MAX_RANKED = 300

_FACT, _DBT = "documents", "dbt"
_WALKED = re.compile(f"{DOCUMENT.pattern}|{DBT_FILE.pattern}", re.IGNORECASE)
# Among many documents, those with such names are the likeliest to explain the data.
_USUAL_NAMES = "data dictionary codebook glossary schema definitions metrics columns readme"


class DocumentsKit(Kit):
    def __init__(self) -> None:
        self._run: AnalystRun | None = None
        self._documents: list[str] = []
        self._dbt = DbtDocs()

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._run, self._documents, self._dbt = run, [], DbtDocs()
        if not run.privacy.screen:
            with suppress(RefusedError):
                self._survey(run, Project())
        return [SearchTool(run), ReadTool(run)]

    def _survey(self, run: AnalystRun, project: Project) -> None:
        files = project.walk(_WALKED, WALK_SECONDS).files
        if not run.is_small and run.tool_choice != "none":
            documents = (path for path in files if DOCUMENT.fullmatch(path.name))
            self._documents = [*map(project.name_of, islice(documents, MAX_RANKED))]
        self._dbt = read_dbt(project, files)
        run.workspace.briefer.documented = self._dbt.tables

    def known_tools(self) -> Iterable[Tool]:
        return [Tool(project_search), Tool(project_read)]

    def wanted(self) -> list[str]:
        assert self._run
        run = self._run
        names = ["project_search", "project_read"] if self._documents else []
        return [name for name in names if run.tools.get(name) and not run.approvals.denies(name)]

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        assert self._run
        if focus != self._run.prompt:
            return Briefing()
        return joined([self._names(known, focus), self._show_dbt(self._run, known)])

    def _show_dbt(self, run: AnalystRun, known: Mapping[str, str]) -> Briefing:
        """Tells the user of the read once, and again if it changes. The briefer tells the model."""
        lines = list(self._dbt.faults)
        if tables := self._dbt.tables:
            files = listed(self._dbt.files, NAMES_BUDGET)
            lines.append(f"Read dbt's descriptions of {counted(len(tables), 'table')} in {files}.")
        if (fact := "\n".join(lines)) == known.get(_DBT, ""):
            return Briefing()
        for line in lines:
            run.emit(Notice(text=line))
        return Briefing("", {_DBT: fact})

    def _names(self, known: Mapping[str, str], focus: str) -> Briefing:
        if not self.wanted():
            return Briefing()
        sent = known.get(_FACT, "").splitlines()
        if not (new := [name for name in self._documents if name not in sent]):
            return Briefing()
        hits = Index({name: name for name in new}).search(f"{_USUAL_NAMES} {focus}")
        names = listed([*dict.fromkeys([*(hit.key for hit in hits), *new])], NAMES_BUDGET)
        heading = "More documents" if sent else "Documents, which may say what the data means"
        return Briefing(f"{heading}: {names}", {_FACT: "\n".join(sent + new)})

    def for_sub_agent(self) -> Kit:
        return DocumentsKit()

    def for_preview(self) -> Kit:
        return DocumentsKit()
