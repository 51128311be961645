"""Deciding whether a call, a step or an effect may go ahead."""

import glob
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from ..base.text import counted
from .effects import Effect
from .events import QuestionAsked
from .questions import Dialogue
from .rules import Rule, Verdict, verdict_on

MAX_EFFECTS_NAMED = 8

Grant = tuple[str, str]


class Watch(Protocol):
    @property
    def effects(self) -> Sequence[Effect]: ...

    @property
    def memory_changes(self) -> Sequence[str]:
        """The statements that changed a database in memory, which are not asked about."""


class Guard(Protocol):
    def foresee(self, code: str) -> list[Effect]:
        """What the source shows."""

    def watch(
        self, code: str, permit: Callable[[Effect], bool], allowed: Sequence[Effect]
    ) -> AbstractContextManager[Watch]:
        """Calls `permit` before each effect that `allowed` doesn't cover."""


@dataclass(frozen=True)
class Decision:
    """With neither a refusal nor edited code, it is a yes."""

    refusal: str = ""
    edited: str = ""

    @property
    def agrees(self) -> bool:
        return not self.refusal and not self.edited


@dataclass
class Approvals:
    """Serves one run. `grants` outlive it: the user gave them for the whole kernel."""

    level: str
    rules: list[Rule]
    dialogue: Dialogue
    grants: set[Grant]
    guard: Guard | None = None

    def denies(self, tool: str) -> bool:
        return verdict_on(self.rules, tool, "", "allow") == "deny"

    def of_call(self, tool: str, arguments: str, *, is_step: bool) -> Decision:
        """For a tool that runs no cell. `is_step` is false for one that only looks."""
        if not self._must_ask_about(tool, is_step):
            return Decision()
        question = QuestionAsked(kind="approval", text=f"Call {tool}?", code=arguments)
        return self._ask(question, f"call {tool}", [(tool, "")])

    def of_step(self, tool: str, code: str, effects: Sequence[Effect], *, risky: bool) -> Decision:
        """`risky` is the model's own opinion, which can only add a question."""
        whole = self._must_ask_about(tool, is_step=True)
        if denial := self.denial(effects):
            return denial
        if whole or (risky and self.level != "none") or any(map(self._is_open, effects)):
            note = "The model thinks that this step is risky. " if risky else ""
            return self._ask_about(code, effects, note, [(tool, "")] if whole else [])
        return Decision()

    def of_effects(self, code: str, effects: Sequence[Effect]) -> Decision:
        """For what `code` is about to do, and its source didn't show."""
        if denial := self.denial(effects):
            return denial
        return self._ask_about(code, effects) if any(map(self._is_open, effects)) else Decision()

    def having_allowed(self, effects: Sequence[Effect]) -> "Approvals":
        """For the rest of a call, so that the user isn't asked twice."""
        allowed = [Rule("allow", effect.kind, glob.escape(effect.target)) for effect in effects]
        return replace(self, rules=[*self.rules, *allowed])

    def denial(self, effects: Sequence[Effect]) -> Decision | None:
        denied = [effect for effect in effects if self._verdict(effect) == "deny"]
        return Decision(f"The user's rules forbid code to {_told(denied)}.") if denied else None

    def settled(self, effects: Sequence[Effect]) -> list[Effect]:
        """Those that need no second look. An unknown target may yet turn out to have a rule."""
        particular = {rule.subject for rule in self.rules if rule.pattern}
        return [effect for effect in effects if effect.target or effect.kind not in particular]

    def _must_ask_about(self, tool: str, is_step: bool) -> bool:
        default: Verdict = "ask" if is_step and self.level == "all" else "allow"
        asks = verdict_on(self.rules, tool, "", default) == "ask"
        return asks and self.level != "none" and (tool, "") not in self.grants

    def _verdict(self, effect: Effect) -> Verdict:
        default: Verdict = "allow" if effect.kind == "create" else "ask"
        return verdict_on(self.rules, effect.kind, effect.target, default)

    def _is_open(self, effect: Effect) -> bool:
        asks = self._verdict(effect) == "ask"
        return asks and self.level != "none" and _grant(effect) not in self.grants

    def _ask_about(
        self, code: str, effects: Sequence[Effect], note: str = "", grants: Sequence[Grant] = ()
    ) -> Decision:
        effects = list(dict.fromkeys(filter(self._is_open, effects)))
        named = [str(effect) for effect in effects[:MAX_EFFECTS_NAMED]]
        if more := len(effects) - len(named):
            named.append(f"do {counted(more, 'more such thing')}")
        what = f"This step would {'; '.join(named)}. " if named else ""
        question = QuestionAsked(kind="approval", text=f"{note}{what}Run it?", code=code)
        wanted = [*grants, *map(_grant, effects)]
        return self._ask(question, _told(effects) or "run this step", wanted)

    def _ask(self, question: QuestionAsked, action: str, grants: Sequence[Grant]) -> Decision:
        answer = self.dialogue.ask(question)
        if answer is None:
            why = "No answer came" if self.dialogue.respondent else "There is nobody to ask"
            return Decision(f"Refused: it takes the user's approval to {action}. {why}.")
        if answer.choice == "kernel":
            self.grants.update(grants)
        if answer.choice in ("once", "kernel"):
            return Decision()
        if answer.choice == "edit" and answer.text.strip():
            return Decision(edited=answer.text.strip("\n").rstrip())
        reason = f" The reason: {answer.text.strip()}" if answer.text.strip() else ""
        return Decision(f"The user refused to let you {action}.{reason}")


def _told(effects: Sequence[Effect]) -> str:
    """Without their targets, which may be made from data that the model must not see."""
    return " or ".join(dict.fromkeys(str(Effect(effect.kind)) for effect in effects))


def _grant(effect: Effect) -> Grant:
    """How far "for this kernel" reaches."""
    if effect.kind == "outside":
        return effect.kind, os.path.dirname(effect.target)
    return effect.kind, effect.target
