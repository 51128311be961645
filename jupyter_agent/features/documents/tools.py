"""The tools that search and read the project's files. They write no cell and need no approval."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...agent.events import Notice
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...analyst.run import AnalystRun
from ...base.secrets import Masker
from ...base.text import clipped, counted
from ...data.values import listed
from .project import Project, RefusedError
from .search import search
from .texts import masked_lines, text_of

PAGE_CHARACTERS = 6000
#: Of what a result may take, this much is kept for our own lines around the text.
OWN_CHARACTERS = 400

NAME_IT = "If your answer uses a definition from here, say which, and name the file."
WITHHELD = "Privacy is schema, and a file may hold data values, so none is read."


def project_search(query: str) -> None:
    """Search the project's text files, such as a data dictionary, by keywords."""


def project_read(path: str, line: int = 1) -> None:
    """Read a text file of the project, from this line on."""


class ProjectTool(Tool, ABC):
    # A number in a file was not computed from today's data.
    _kind, _is_evidence = "looks", False

    def __init__(self, function: Callable[..., None], run: AnalystRun) -> None:
        super().__init__(function)
        self._run = run

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        if self._run.privacy.screen:
            return ToolResult.said(WITHHELD, failed=True)
        mask = Masker.of(self._run.workspace.executor.bindings(), [self._run.settings.api_key])
        try:
            with context.interrupts.limited(context.timeout), context.interrupts.allowed():
                text, notice = self._look(Project(), mask, arguments)
        except RefusedError as error:
            context.emit(Notice(text=f"Not read: {error}"))
            return ToolResult(str(error), failed=True)
        context.emit(Notice(text=notice))
        return ToolResult(text)

    @abstractmethod
    def _look(self, project: Project, mask: Masker, arguments: dict[str, Any]) -> tuple[str, str]:
        """What to tell the model, and what to tell the user."""


class SearchTool(ProjectTool):
    def __init__(self, run: AnalystRun) -> None:
        super().__init__(project_search, run)

    def _look(self, project: Project, mask: Masker, arguments: dict[str, Any]) -> tuple[str, str]:
        if not (query := " ".join(arguments["query"].split())):
            raise BadArgumentsError("query is empty")
        found = search(project, query, mask)
        searched = f"Searched {counted(found.files_searched, 'file')} for “{clipped(query, 80)}”"
        if not found.is_complete:
            searched += " (the project is too large to search in full)"
        if not found.passages:
            return f"{searched}. Nothing was found.", f"{searched}, and found nothing."
        files = ", ".join(dict.fromkeys(passage.file for passage in found.passages))
        text = "\n\n".join([f"{searched}.", *map(str, found.passages), NAME_IT])
        return text, f"{searched}, and read parts of {files}."


class ReadTool(ProjectTool):
    def __init__(self, run: AnalystRun) -> None:
        super().__init__(project_read, run)

    def _look(self, project: Project, mask: Masker, arguments: dict[str, Any]) -> tuple[str, str]:
        name, first = arguments["path"].strip(), max(arguments["line"], 1)
        if "\0" in name:
            raise BadArgumentsError("path is no file's name")
        path = project.find(name)
        name = project.name_of(path)
        if path.is_dir():
            return _files_in(project, path), f"Listed the files in “{name}/”."
        lines = masked_lines(text_of(path, name), mask)
        if first > len(lines):
            return f"{name} has {counted(len(lines), 'line')}.", f"Read {name}."
        # The loop would cut a longer result in its middle.
        limit = self._run.profile.max_observe or self._run.settings.max_observe
        page = _page(lines[first - 1 :], max(min(PAGE_CHARACTERS, limit - OWN_CHARACTERS), 100))
        last = first + len(page) - 1
        part = "" if len(page) == len(lines) else f", lines {first} to {last} of {len(lines):,}"
        more = [f"[For more, give line={last + 1}, or search.]"] if last < len(lines) else []
        return "\n".join([f"{name}{part}:", *page, *more, "", NAME_IT]), f"Read {name}{part}."


def _page(lines: list[str], room: int) -> list[str]:
    if len(lines[0]) >= room:
        return [f"{lines[0][:room]} [The line was cut. Search finds its other parts.]"]
    page = []
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        page.append(line)
    return page


def _files_in(project: Project, folder: Path) -> str:
    files = project.walk(re.compile(".+"), seconds=1).files
    names = [project.name_of(path) for path in files if path.is_relative_to(folder)]
    return listed(names, 2000) or "It has no file that may be read."
