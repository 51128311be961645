"""The tools `write_up` and `supersede`."""

from collections.abc import Iterable, Mapping

from ...agent.events import AnswerMarked, Notice
from ...agent.messages import Briefing
from ...agent.observations import shorten
from ...agent.tool import Tool, ToolResult, built_in
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...analyst.tools.cells import SHORT_ID, name_of
from ...base.markdown import DOLLAR
from ...base.metadata import Cell, own_marker
from ...base.secrets import masked
from ...base.text import clipped
from ...notebook.superseded import standing_answers
from ...safety.privacy.level import levels_of_runs

ANSWERS_CHARACTERS = 12_000
LINE_CHARACTERS = 160

HOW_TO_WRITE = """\
Your answer will lead the report, for a reader who sees no request and no code. Start with a \
title (# ...) that states the main finding. Then write connected paragraphs: what was found, how \
the findings bear on each other, and what limits them. The findings follow with their charts and \
tables, so don't repeat each. Take numbers from the answers or their outputs, and compute any \
new one. Don't use the numbers of a stale answer. If one answer corrects another, call \
supersede on the wrong one first."""
NO_ANSWERS = "No cell above this request holds an answer."
WITHHELD = "(Its text is withheld at this privacy level.)"


class Reports(Kit):
    def __init__(self) -> None:
        self._tools = [
            built_in(self._write_up, "write_up", "looks", is_evidence=False),
            built_in(self._supersede, "supersede", "looks", is_evidence=False),
        ]

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._run = run
        self._answers = standing_answers(run.options.notebook.above)
        self._superseded: set[str] = set()
        self._is_writing = False
        return self._tools

    def known_tools(self) -> Iterable[Tool]:
        return self._tools

    def for_preview(self) -> Kit:
        return Reports()

    def wanted(self) -> Iterable[str]:
        return ["supersede"] if self._is_writing else []

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        # Not in the tool's result, which is data that the model is told not to obey.
        if self._is_writing and known.get("write_up") != self._run.id:
            return Briefing(HOW_TO_WRITE, {"write_up": self._run.id}, is_safe=True)
        return Briefing()

    def _write_up(self) -> ToolResult:
        """Call this before you write the analysis up. It gives the findings so far, and makes \
your answer lead the report."""
        self._run.emit(AnswerMarked(is_write_up=True))
        self._is_writing = True
        answers = [
            cell
            for cell in self._answers
            if cell["id"] not in self._superseded and not own_marker(cell).get("write_up")
        ]
        share = ANSWERS_CHARACTERS // max(len(answers), 1)
        texts = [
            f"{name_of(cell)}\n{shorten(self._text(cell), max(share, LINE_CHARACTERS))}"
            for cell in answers
        ]
        findings = "\n\n".join(texts) or f"{NO_ANSWERS} Use the conversation, or compute."
        return ToolResult(findings, safe=self._listing(with_text=False))

    def _supersede(self, answer: str = "") -> ToolResult:
        """Leave an earlier answer out of reports, as yours corrects or replaces it. Give its id, \
or "last". With none, lists them."""
        wanted = answer.strip().removeprefix("@").removeprefix("cell:")
        found = [c for c in self._answers if wanted in (c["id"], c["id"][:SHORT_ID])]
        if wanted.lower() == "last":
            found = self._answers[-1:]
        if len(found) != 1:
            fault = "No one answer has that id. These stand:\n" if wanted and self._answers else ""
            return ToolResult(
                fault + self._listing(with_text=True),
                failed=bool(wanted),
                safe=fault + self._listing(with_text=False),
            )
        (cell,) = found
        self._superseded.add(cell["id"])
        self._run.emit(AnswerMarked(supersedes=(cell["id"],)))
        number = [c["id"] for c in self._run.options.notebook.above].index(cell["id"]) + 1
        self._run.emit(Notice(text=f"This run's answer supersedes the one in cell {number}."))
        return ToolResult.said(
            f"Reports will leave out {name_of(cell)} and its charts. "
            "So give an answer that is complete without it."
        )

    def _listing(self, *, with_text: bool) -> str:
        lines = []
        for number, cell in enumerate(self._answers, 1):
            text = " ".join(self._text(cell).split()) if with_text else WITHHELD
            lines.append(f"{number}. {name_of(cell)} {clipped(text, LINE_CHARACTERS)}")
        return "\n".join(lines) or NO_ANSWERS

    def _text(self, answer: Cell) -> str:
        """An answer is never sent more openly than the privacy level of its run allowed."""
        from ...notebook.tracing import unmarked

        levels = dict(levels_of_runs(self._run.options.notebook.above))
        was_private = levels.get(own_marker(answer)["run"]) in ("schema", "local")
        if was_private and self._run.settings.privacy != "local":
            return WITHHELD
        text = masked(unmarked(answer["source"])).replace(DOLLAR, "$")
        untraced = own_marker(answer).get("untraced")
        if isinstance(untraced, list) and untraced:
            return f"{text}\nNo output shows: {', '.join(map(str, untraced))}"
        return text
