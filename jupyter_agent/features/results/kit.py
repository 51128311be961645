"""`--into` and `--returns`: the run's result in a variable, bound by a plain cell.

For `--returns`, a small model may only pick among the values that the code printed.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...agent.events import Notice, StepFinished, StepStarted
from ...agent.messages import Briefing
from ...agent.tool import Tool
from ...agent.tool_loop import Reviewing
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...analyst.steps import Steps
from ...base.errors import AgentError, UsageError
from ...code.names import globals_made_by
from ...code.writing import ValueWriter, is_name

if TYPE_CHECKING:
    from .returns import Returns

MAX_CHOICES = 40

_NUMBER = re.compile(r"(?<![\w.-])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?![\w-])")

DEFAULT_NAME = "result"
RETRIES = 2

_FILL_IN = "Copy the result from the output into JSON. Invent nothing."


def narrowed(schema: Any, answer: str) -> Any:
    """The JSON schema, with each number and text held to those in the answer's output."""
    printed = re.search(r"(?s)```text\n(.*)\n```", answer)
    lines = printed[1].split("\n") if printed else answer.split("\n")[:1]
    parts = [
        part.strip() for line in lines for part in re.split(r"\s{2,}", line.split(": ", 1)[-1])
    ]
    written = [number for part in parts for number in _NUMBER.findall(part)]
    numbers = [int(text) if text.lstrip("-").isdecimal() else float(text) for text in written]
    quoted = [text for part in parts for text in re.findall(r"(?<!\w)'([^']+)'(?!\w)", part)]
    texts = [*quoted, *(part for part in parts if part and not part.endswith(":"))]
    choices: dict[str, list[Any]] = {
        "number": numbers,
        "integer": [int(number) for number in numbers if number % 1 == 0],
        "string": [text for text in texts if not _NUMBER.fullmatch(text)] or texts,
    }
    return _held_to(schema, {kind: [*dict.fromkeys(found)] for kind, found in choices.items()})


def _held_to(schema: Any, choices: dict[str, list[Any]]) -> Any:
    if isinstance(schema, list):
        return [_held_to(item, choices) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    if isinstance(kind, str) and choices.get(kind) and not {"enum", "const"} & schema.keys():
        return {"enum": choices[kind][:MAX_CHOICES]}
    inner = {key: _held_to(value, choices) for key, value in schema.items()}
    # Or it repeats an item until it is cut off.
    return {"maxItems": max(map(len, choices.values()))} | inner if kind == "array" else inner


class Results(Kit):
    def __init__(self, steps: Steps, namespace: Callable[[], Mapping[str, Any]]) -> None:
        self._steps, self._namespace = steps, namespace
        self._name = ""
        self._returns: Returns | None = None

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._run, self._retries, self._filled = run, RETRIES, ""
        self._name = run.flags.into or (DEFAULT_NAME if run.flags.returns else "")
        self._returns = None
        if self._name and not is_name(self._name):
            raise UsageError(f"--into needs a variable's name, and {self._name!r} is none.")
        if run.flags.returns:
            from .returns import Returns

            self._returns = Returns(run.flags.returns, self._namespace())
        return ()

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        if not self._name or known.get("result") == self._run.id:
            return Briefing()
        text = self._how()
        if self._returns and not self._copies_from_output():
            text += f" Its schema: {json.dumps(self._returns.schema, ensure_ascii=False)}"
        return Briefing(text, {"result": self._run.id}, is_safe=True)

    def _checked(self, text: str) -> tuple[str, Sequence[str]]:
        """The text with its references filled in, and its numbers that no output shows."""
        filled, checked = self._run.checked(text)
        return filled, checked.untraced

    def _how(self) -> str:
        if not self._returns:
            return f"Leave the result in the variable {self._name}. If it is words, just reply."
        if self._run.settings.privacy == "schema":
            return f"Leave the result in the variable {self._name}, as a {self._returns.written}."
        if self._copies_from_output():
            fields = ", ".join(self._returns.schema.get("properties", ()))
            return f"Print each of these with its name: {fields}." if fields else ""
        return "End your answer with the result in a ```json block."

    def _copies_from_output(self) -> bool:
        """A small model's answer is its code's output, which schema privacy may not send."""
        return self._run.is_small and self._run.settings.privacy != "schema"

    def review(self, answer: str, *, may_go_on: bool) -> Reviewing:
        if not self._returns:
            return ""
        from .returns import InvalidResultError

        if self._copies_from_output():
            schema = narrowed(self._returns.schema, answer)
            form = {"type": "json_schema", "json_schema": {"schema": schema}}
            options = {"response_format": form, "temperature": 0, "max_tokens": 300}
            question = self._run.prompt.strip().partition("\n")[0]
            asked = f"{question}\n\n{answer}"
            self._filled = yield from self._run.asker.consult(_FILL_IN, asked, options)
            return ""
        try:
            self._result(self._returns, answer)
        except InvalidResultError as error:
            if may_go_on and self._retries:
                self._retries -= 1
                yield Notice(text=f"The result is no valid {self._returns.written} ({error}).")
                is_screened = self._run.settings.privacy == "schema"
                faults = error.without_values if is_screened else error
                return f"The result is not valid: {faults}. {self._how()}"
        return ""

    def conclude(self, answer: str) -> str:
        if self._returns:
            return self._bind_instance(self._returns, answer)
        if not self._name or self._was_made():
            return answer
        if isinstance(self._namespace().get(self._name, ""), str):
            self._bind(f"{self._name} = {ValueWriter({}).value(self._checked(answer)[0])}")
        elif not any(re.search(rf"\b{self._name}\b", code) for code in self._codes()):
            warning = f"No step set {self._name}, so it holds what it held before."
            self._run.emit(Notice(text=warning, is_warning=True))
        return answer

    def _bind_instance(self, returns: "Returns", answer: str) -> str:
        from .returns import InvalidResultError

        try:
            prose, text = self._result(returns, answer)
        except InvalidResultError as error:
            raise AgentError(
                f"The model gave no valid {returns.written} ({error}), so {self._name} was not "
                "set. Describe the class's fields, or try a stronger model."
            ) from None
        if text:
            if untraced := self._checked(" ".join(_values(json.loads(text))))[1]:
                warning = f"No output shows these numbers in {self._name}: {', '.join(untraced)}."
                self._run.emit(Notice(text=warning, is_warning=True))
            self._bind(returns.code(self._name, text))
        return prose or f"The result is in `{self._name}`."

    def _result(self, returns: "Returns", answer: str) -> tuple[str, str]:
        """The prose, and the JSON to bind. That is "" if a step has left a valid instance."""
        from .returns import InvalidResultError

        prose, text = (answer, self._filled) if self._filled else returns.split(answer)
        is_screened = self._run.settings.privacy == "schema"
        if text and not (is_screened and self._was_made()):
            returns.read(text)
            return prose, text
        if not self._was_made():
            raise InvalidResultError("there is none")
        value = self._namespace()[self._name]
        valid = returns.read(text := returns.dumped(value))
        return prose, "" if type(valid) is type(value) and valid == value else text

    def _was_made(self) -> bool:
        is_bound = any(self._name in globals_made_by(code) for code in self._codes())
        return is_bound and self._name in self._namespace()

    def _codes(self) -> list[str]:
        events = self._run.events
        kept = {event.cell_id for event in events if isinstance(event, StepFinished) and event.kept}
        steps = (e for e in events if isinstance(e, StepStarted) and "binds" not in e.details)
        return [step.code for step in steps if step.cell_id in kept]

    def _bind(self, code: str) -> None:
        # The user asked for this cell, so it needs no approval.
        context = replace(self._run.tool_context(), approvals=None)
        step, _ = self._steps.run(code, context, details={"binds": self._name})
        if context.interrupts.stopped:
            raise KeyboardInterrupt
        if step.error:
            raise AgentError(f"{self._name} could not be set: {step.error}")


def _values(data: Any) -> list[str]:
    if isinstance(data, dict | list):
        items = data.values() if isinstance(data, dict) else data
        return [text for item in items for text in _values(item)]
    return [f"{data};"]
