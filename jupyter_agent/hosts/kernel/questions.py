"""Asking the user through `input()`, for front ends that have no buttons."""

import builtins
import sys
import threading
from collections.abc import Callable

from ...agent.events import QuestionAsked
from ...agent.observations import plain
from ...agent.questions import CHOICES, Answer

_KEYS = {
    "approval": "[y] once, [k] for this kernel, [e] edit, [n] or a reason to refuse:",
    "plan": "[y] yes, [e] edit, [n] no, or what to change:",
}


class TypedAnswers:
    def __init__(self, *, in_terminal: bool) -> None:
        # A running step has stand-ins for both.
        self._input: Callable[[str], str] = builtins.input
        self._stderr = sys.stderr if in_terminal else None

    def respond(self, question: QuestionAsked) -> Answer | None:
        if threading.current_thread() is not threading.main_thread():
            return None  # Neither Stop nor the time limit could end the wait.
        try:
            return self._ask(question)
        except EOFError:
            return None

    def _ask(self, question: QuestionAsked) -> Answer:
        if question.kind == "open":
            options = {str(number): text for number, text in enumerate(question.options, 1)}
            listed = [f"[{number}] {text}" for number, text in options.items()]
            typed = self._line("\n".join([question.text, *listed, "Your answer:"]))
            return Answer("reply", options.get(typed, typed)) if typed else Answer("skip")
        keys = _KEYS.get(question.kind, "[y/N]")
        typed = self._line("\n\n".join(filter(None, [question.code, f"{question.text} {keys}"])))
        word, choices = typed.lower(), CHOICES[question.kind]
        if word in ("y", "yes", "once"):
            return Answer(choices[0])
        if question.kind == "approval" and word in ("k", "kernel"):
            return Answer("kernel")
        if "edit" in choices and word in ("e", "edit"):
            return Answer("edit", self._lines("plan" if question.kind == "plan" else "code"))
        return Answer(choices[-1], "" if word in ("n", "no") else typed)

    def _lines(self, what: str) -> str:
        lines, prompt = [], f"The {what} to run instead, a line at a time. An empty line ends it:"
        while line := self._read(prompt).rstrip():
            lines.append(line)
            prompt = "..."
        return "\n".join(lines)

    def _line(self, prompt: str) -> str:
        return self._read(prompt).strip()

    def _read(self, prompt: str) -> str:
        prompt = f"{plain(prompt)} "
        if self._stderr:
            print(prompt, end="", file=self._stderr, flush=True)
        return self._input("" if self._stderr else prompt)
