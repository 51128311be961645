"""Memory: the project's instructions, the facts that the user asked to keep, and earlier turns."""

import re
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace

from ...agent.actions import ActionTaken
from ...agent.events import MessageAdded, Notice
from ...agent.gate import visible
from ...agent.messages import Briefing, Message, code_in
from ...agent.observations import shorten
from ...agent.recaps import recaps_in
from ...agent.tool import BadArgumentsError, Tool, ToolResult, built_in
from ...analyst.kit import CommandHost, Kit
from ...analyst.run import AnalystRun
from ...base.errors import AgentError
from ...base.ranking import Index, terms
from .files import Source, add_fact, read_sources

BUDGET = 4000
MAX_FOUND = 6
FOUND_CHARACTERS = 1200

_FACT = "memory "
_ASKS_TO_KEEP = re.compile(
    r"(?im)(^|[.;:!?,] +|\b(please|also|and|you) )"
    r"(remember|memori[sz]e|don'?t forget|make a note)\b"
    r"(?! (which|what|when|where|how|who|if|whether)\b)"
)


class Recall(Kit):
    command = "remember"

    def __init__(self) -> None:
        self._tools = [
            built_in(self._search, "memory_search", "looks", is_evidence=False),
            built_in(self._remember, "remember", "acts", is_evidence=False),
        ]
        #: Each run's messages as they were before any compaction.
        self._archive: dict[str, list[Message]] = {}
        self._held: set[str] = set()
        self._sources: list[Source] = []
        self._run: AnalystRun | None = None

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._run, self._sources = run, read_sources()
        for source in self._sources:
            if source.fault:
                run.emit(Notice(text=source.fault))
        # Only undo takes a run out of the memory between two runs.
        undone = self._held - self._runs_held(run)
        resumed = [m for m in run.memory.messages if m.run and m.run not in self._archive]
        self._archive = {id_: kept for id_, kept in self._archive.items() if id_ not in undone}
        for message in resumed:
            self._archive.setdefault(message.run, []).append(message)
        return self._tools

    def known_tools(self) -> Iterable[Tool]:
        return self._tools

    def wanted(self) -> Iterable[str]:
        assert self._run
        is_cut = sum(source.size for source in self._sources) > BUDGET
        has_more = is_cut or bool(recaps_in(self._run.memory.messages))
        asks = bool(_ASKS_TO_KEEP.search(self._run.prompt))
        needed = {"remember": asks, "memory_search": has_more}
        return [name for name, is_needed in needed.items() if is_needed]

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        assert self._run
        if focus != self._run.prompt:
            return Briefing()
        current = {_FACT + passage for source in self._sources for passage in source.passages}
        void = [key for key in known if key.startswith(_FACT) and key not in current]
        lines, facts = [], dict[str, str | None](dict.fromkeys(void))
        chosen = self._within_budget(focus)
        for source in self._sources:
            if new := [p for p in source.passages if p in chosen and _FACT + p not in known]:
                part = "" if chosen.issuperset(source.passages) else " (in part; see memory_search)"
                lines += [f"{source.title}{part}:", *new]
                facts |= {_FACT + passage: "" for passage in new}
                self._run.emit(Notice(text=f"The model is told of {source.path}."))
        if void:
            lines += [
                "The user took these back:",
                *(shorten(key[len(_FACT) :], 100) for key in void),
            ]
        return Briefing("\n".join(lines), facts, is_safe=True)

    def _within_budget(self, request: str) -> set[str]:
        """Past the budget, what bears on the request comes first, and then each file's start."""
        passages = [passage for source in self._sources for passage in source.passages]
        if sum(map(len, passages)) <= BUDGET:
            return set(passages)
        relevant = [hit.key for hit in Index({p: p for p in passages}).search(request)]
        openings = [p for s in self._sources if not s.holds_facts for p in s.passages]
        chosen, size = set[str](), 0
        for candidates, limit in ((relevant, BUDGET * 2 // 3), (openings, BUDGET)):
            for passage in candidates:
                if passage not in chosen and size + len(passage) <= limit:
                    chosen.add(passage)
                    size += len(passage)
        return chosen

    def end(self, *, stopped: bool) -> None:
        if run := self._run:
            self._archive[run.id], self._held = self._own_messages(run), self._runs_held(run)

    def close(self) -> None:
        self._archive, self._held = {}, set()

    def run_command(self, arguments: str, host: CommandHost) -> None:
        def keep() -> list[str]:
            return [f"Remembered in {add_fact(arguments).path}, which you can edit."]

        host.once("remember it", keep)

    def for_sub_agent(self) -> Kit:
        briefing_only = Recall()
        briefing_only._tools = []  # The parent's search knows the earlier turns.
        return briefing_only

    def for_preview(self) -> Kit:
        return copy(self)

    def _search(self, query: str) -> ToolResult:
        """Search the project's instructions, remembered facts, and earlier turns in full."""
        assert self._run
        run, level = self._run, self._run.settings.privacy
        texts = [f"{s.title}: {passage}" for s in read_sources() for passage in s.passages]
        for messages in (self._archive | {run.id: self._own_messages(run)[1:]}).values():
            texts += _passages(visible(messages, level))
        hits = Index({text: text for text in texts}).search(query, loosely=True)[:MAX_FOUND]
        text = "\n\n".join(hit.key for hit in hits) or "Nothing was found. Try other words."
        return ToolResult(text, safe=text if level == "schema" else None)

    def _remember(self, fact: str) -> ToolResult:
        """Keep a fact for later sessions, in one sentence. Only when the user asks for that."""
        assert self._run
        run, fact = self._run, " ".join(fact.split())
        approvals = run.approvals
        # Or text in the data could plant an instruction for every later run.
        words, asked = set(terms(fact)), set(terms(run.prompt))
        is_from_user = _ASKS_TO_KEEP.search(run.prompt) and len(words & asked) * 2 > len(words)
        if not is_from_user and not (
            approvals and approvals.dialogue.confirm(f"Remember this from now on? {fact}")
        ):
            return ToolResult.said("The user did not agree, so it was not kept.", failed=True)
        try:
            kept = add_fact(fact)
        except AgentError as error:
            raise BadArgumentsError(str(error)) from None
        run.emit(ActionTaken(action=kept if kept.is_new else None))
        run.emit(Notice(text=f"Remembered in {kept.path}: {fact}"))
        return ToolResult.said("Remembered.")

    def _own_messages(self, run: AnalystRun) -> list[Message]:
        added = (event.message for event in run.events if isinstance(event, MessageAdded))
        return [replace(message, images=(), briefing=Briefing()) for message in added]

    def _runs_held(self, run: AnalystRun) -> set[str]:
        messages = run.memory.messages
        return {m.run for m in messages} | {recap.run for recap in recaps_in(messages)}


def _passages(messages: list[Message]) -> Iterator[str]:
    calls = {call.id: call for message in messages for call in message.tool_calls}
    asked = ""
    for message in messages:
        call, label = calls.get(message.tool_call_id), ""
        if message.role == "user" and not message.is_advice:
            label, asked = "The user said", shorten(message.content, 200)
        elif message.role == "assistant" and not message.tool_calls:
            label = f"To {asked!r} you answered"
        elif call and call.name != "memory_search":
            label = f"{shorten(code_in(call) or call.name + call.arguments, 400)}\ngave"
        if label and not message.failed:
            text = message.content
            for start in range(0, len(text), FOUND_CHARACTERS):
                yield f"{label}: {text[start : start + FOUND_CHARACTERS]}"
