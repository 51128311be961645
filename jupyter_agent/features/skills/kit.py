"""Skills in the loop: a match is told to the model, and fixed steps run as calls without it."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ...agent.events import MessageAdded, Notice
from ...agent.messages import Briefing, ToolCall, joined, said
from ...agent.model import ToolSchema
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...analyst.kit import CommandHost, Kit
from ...analyst.run import AnalystRun
from ...base.errors import AgentError, UsageError
from ...base.ranking import Index
from ...base.settings import Settings
from .finding import Finder
from .inputs import InputError
from .library import SHIPPED, Library, Shelf
from .prompts import bundled_file, introduction, listing
from .skill import Skill
from .steps import Sequence

Answer = Callable[[str, dict[str, Any] | None, str, int], ToolResult]

_FAULT, _SKILL = "skill fault ", "skill "
ENDED_EARLY = "That step of the skill {} did not succeed, so its later steps were not run."

SKILLS_FOUND = 3


def skill(
    name: str = "", inputs: dict[str, Any] | str | None = None, file: str = "", part: int = 1
) -> None:
    """Follow a skill (a saved procedure), or read its bundled file. No name lists the skills."""


class SkillTool(Tool):
    # Each of a skill's steps is a call of its own, and is approved as that.
    _kind, _is_evidence = "looks", False

    def __init__(self, answer: Answer) -> None:
        super().__init__(skill)
        self._answer = answer

    @cached_property
    def schema(self) -> ToolSchema:
        """Not every provider lets a schema have an object with any keys, so it asks for text."""
        schema = super().schema
        inputs = {"inputs": {"type": "string", "description": "A JSON object."}}
        properties = schema.parameters["properties"] | inputs
        return replace(schema, parameters={**schema.parameters, "properties": properties})

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        name, file = arguments["name"].strip(), arguments["file"].strip()
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            return self._answer(name, _as_object(arguments["inputs"]), file, arguments["part"])


def _as_object(inputs: dict[str, Any] | str | None) -> dict[str, Any] | None:
    try:
        given = json.loads(inputs or "null", strict=False) if isinstance(inputs, str) else inputs
    except ValueError:
        given = inputs
    if given is not None and not isinstance(given, dict):
        raise BadArgumentsError('inputs must be a JSON object, such as {"data": "df"}')
    return given


class SkillKit(Kit):
    command = "skills"

    def __init__(self, variables: Callable[[], Mapping[str, Any]]) -> None:
        self.library, self._variables = Library(), variables
        self._now: _InRun | None = None
        self._tool = SkillTool(self._answer)

    def catalogue(self, settings: Settings) -> dict[str, str]:
        """The description of each skill that may be chosen, by name."""
        offered = self.library.shelf(settings).offered
        return {name: skill.description for name, skill in offered.items()}

    def choose(self, names: Iterable[str]) -> None:
        """Count these as matched in the run that has begun. Other names are passed over."""
        if self._now and not self._now.run.is_small:
            for name in filter(self._now.shelf.offered.__contains__, names):
                self._now.use(self._now.shelf.skills[name])

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._now = now = _InRun(run, self.library.shelf(run.settings), self._variables)
        if run.flags.skill:
            now.use(now.shelf.named(run.flags.skill))
        return self.known_tools()

    def match(self, *, is_crowded: bool) -> None:
        """If the user has many tools, they get the room, and a shipped skill gets one line."""
        now = self._now
        if now is None or now.run.is_small or now.run.flags.skill:
            return
        matched = now.shelf.matcher.best(now.run.prompt)
        if matched and is_crowded and matched.path.is_relative_to(SHIPPED):
            now.hint = f"If no tool fits, the skill tool has {matched.name}."
        elif matched:
            now.use(matched)

    def search(self, words: str, settings: Settings) -> Iterable[str]:
        skills = self.catalogue(settings)
        hits = Index({name: f"{name} {text}" for name, text in skills.items()}).search(words)
        return [f"- the skill {hit.key}: {skills[hit.key]}" for hit in hits[:SKILLS_FOUND]]

    def run_command(self, arguments: str, host: CommandHost) -> None:
        from .command import skills_command

        skills_command(arguments, host, self.library, self._variables)

    def known_tools(self) -> Iterable[Tool]:
        return [self._tool]

    def wanted(self) -> Iterable[str]:
        return [self._tool.name] if self._now and self._now.needs_tool else []

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        return self._now.news(known) if self._now else Briefing()

    def next_call(self) -> ToolCall | None:
        return self._now.next_call() if self._now else None

    def end(self, *, stopped: bool) -> None:
        self._now = None

    def _answer(self, name: str, inputs: dict[str, Any] | None, file: str, part: int) -> ToolResult:
        assert self._now
        return self._now.answer(name, inputs, file, part)


class _InRun:
    def __init__(
        self, run: AnalystRun, shelf: Shelf, variables: Callable[[], Mapping[str, Any]]
    ) -> None:
        self.run, self.shelf, self._variables = run, shelf, variables
        self.needs_tool, self.hint = False, ""
        self._in_use: dict[str, Skill] = {}
        self._told: set[str] = set()
        self._sequences: deque[tuple[Skill, Sequence]] = deque()
        # In plan mode nothing runs before the user has seen the plan.
        self._starts_itself = bool(run.flags.skill) and run.flags.mode not in ("chat", "plan")

    def use(self, skill: Skill) -> None:
        if skill.name in self._in_use:
            return
        self._in_use[skill.name] = skill
        self.needs_tool |= bool(skill.steps or skill.resources())
        limit = " This model is too small for its instructions." if self.run.is_small else ""
        self._say(f"Using the skill {skill.name}.{limit}")

    def news(self, known: Mapping[str, str]) -> Briefing:
        # Kept as facts, so that the user hears of each once in a conversation.
        faults = {_FAULT + fault: "" for fault in self.shelf.faults if _FAULT + fault not in known}
        for fault in faults:
            self._say(fault.removeprefix(_FAULT))
        parts, self.hint = [Briefing(self.hint, faults, is_safe=True)], ""
        for name, skill in () if self.run.is_small else self._in_use.items():
            if name in self._told and _SKILL + name in known:
                continue
            self._told.add(name)
            how = "The user asks for" if name == self.run.flags.skill else "If it fits, follow"
            text = introduction(skill, self.run)
            is_known = known.get(_SKILL + name) == text
            told = f"{how} the skill {name}" + (", given above." if is_known else f":\n{text}")
            parts.append(Briefing(told, {_SKILL + name: text}, is_safe=True))
        return joined(parts)

    def next_call(self) -> ToolCall | None:
        if self._starts_itself:
            self._starts_itself = False
            self._start_named(self._in_use[self.run.flags.skill])
        while self._sequences:
            skill, sequence = self._sequences[0]
            result = sequence.last_result(reversed(self.run.memory.messages))
            if result and result.failed:
                self._say(
                    f"The skill {skill.name} ended at step {sequence.made} of {sequence.size}."
                )
                self._tell(ENDED_EARLY.format(skill.name))
            else:
                # A later call may be shown to the model, so it holds no more than that may see.
                is_screened = self.run.settings.privacy == "schema"
                previous = result and (result.safe if is_screened else result.content)
                if call := sequence.next_call(previous or ""):
                    return call
            self._sequences.popleft()
        return None

    def _start_named(self, skill: Skill) -> None:
        messages = self.run.memory.messages
        calls = (call for m in messages if m.run == messages[-1].run for call in m.tool_calls)
        # With --refresh, its cells have just run again.
        if not skill.steps or any(call.name == "python" for call in calls):
            return
        try:
            with self.run.interrupts.allowed():
                self._start(skill, {})
        except InputError as error:
            if self.run.is_small:  # Any other model can work them out, and call the tool.
                raise UsageError(
                    f"The skill {skill.name} can't start: {str(error).rstrip('.')}. "
                    "Name the frame, and just the columns and values that it takes."
                ) from None

    def _start(self, skill: Skill, given: Mapping[str, Any]) -> None:
        assert skill.steps
        if missing := skill.steps.missing_packages():
            raise AgentError(
                f"The skill {skill.name} needs {' and '.join(missing)}. "
                f"Run %pip install {' '.join(missing)} in a cell, and ask again."
            )
        inputs = Finder(self.run.prompt, self._variables(), self.shelf.scratch).complete(
            skill.steps, given
        )
        sequence = Sequence(skill.steps, inputs, self._variables)
        if not sequence.size:
            raise InputError("none of its steps is for such inputs.")
        self._sequences.append((skill, sequence))
        chosen = ", ".join(f"{n}={v!r}" for n, v in inputs.items() if v not in (None, []))
        inputs_used = f" with {chosen}" if chosen else ""
        self._say(f"Running the steps of {skill.name}{inputs_used}.")

    def answer(self, name: str, inputs: dict[str, Any] | None, file: str, part: int) -> ToolResult:
        skill = self._in_use.get(name) or self.shelf.offered.get(name)
        if skill is None:
            return ToolResult.said(listing(self.shelf.offered, name, self.run), failed=bool(name))
        is_new = name not in self._in_use
        self.use(skill)
        if file:
            return bundled_file(skill, file, part, self.run)
        if not skill.steps or (is_new and inputs is None):
            return ToolResult.said(f"The skill {name} is in use. Follow its instructions.")
        try:
            self._start(skill, inputs or {})
        except InputError as error:
            return ToolResult.said(f"Nothing ran: {error}", failed=True)
        except AgentError as error:
            self._say(str(error))
            return ToolResult.said(f"Nothing ran. The user was told: {error}", failed=True)
        return ToolResult.said("Its steps run next.")

    def _say(self, text: str) -> None:
        self.run.emit(Notice(text=text))

    def _tell(self, text: str) -> None:
        self.run.emit(MessageAdded(message=said("user", text, is_advice=True)))
