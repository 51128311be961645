"""The R tool: each call is a `%%R` cell, with the plain cells around it that it needs."""

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol

from ...agent.events import Notice
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...analyst.steps import Executor, StepEndedError, Steps
from ...base.errors import AgentError
from ...code.r import is_r_cell, read_magic
from . import embedded, frames

EXTENSION = "rpy2.ipython"

_LOADS = re.compile(r"(?m)^\s*%(re)?load_ext\s+rpy2\.ipython\b")
_NAME = re.compile(r"[^\W\d_]\w*")


class Kernel(Executor, Protocol):
    void_counts: set[int | None]

    def variables(self) -> Mapping[str, Any]: ...

    def inputs(self) -> list[str]: ...


def r(
    code: str,
    inputs: list[str] | None = None,
    outputs: list[str] | None = None,
    risky: bool = False,
) -> None:
    """Run R code as a %%R cell: R's statistics, models, packages and plots (lm, glm, ggplot2).
    R's variables last. Only the last value shows; print() the others. `inputs` names Python
    variables, such as frames, to copy into R first; `outputs` names R data frames to copy back."""


class RKit(Kit):
    def __init__(self, kernel: Kernel) -> None:
        self._tool, self._is_asked_for = RTool(kernel), False

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._is_asked_for = bool(re.search(r"\bR\b|ggplot", run.prompt))
        return [self._tool] if run.settings.r and not run.is_small else []

    def wanted(self) -> Iterable[str]:
        """That saves the model a step to fetch the tool."""
        return [self._tool.name] if self._is_asked_for else []

    def known_tools(self) -> Iterable[Tool]:
        return [self._tool]


class RTool(Tool):
    _kind, _is_evidence = "steps", False

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(r, description=" ".join(str(r.__doc__).split()))
        self._kernel, self._steps = kernel, Steps(kernel)

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        code, inputs, outputs = self._checked(arguments)
        try:
            with context.interrupts.limited(context.timeout):
                embedded.start(context.interrupts)
            if fault := embedded.syntax_error(code):
                return ToolResult.said(f"R can't read this. Nothing ran.\n{fault}", failed=True)
            self._load(context)
            fitting, inputs = frames.on_the_way_in(inputs, self._kernel.variables())
            self._run_beside(fitting, context)
            options = [f" -{f} {','.join(n)}" for f, n in (("i", inputs), ("o", outputs)) if n]
            cell = f"%%R{''.join(options)}\n{_attaching_quietly(code)}"
            _, result = self._steps.run(cell, context, risky=arguments["risky"])
            if not result.failed and not result.was_edited:
                self._run_beside(frames.on_the_way_out(outputs, self._kernel.variables()), context)
        except StepEndedError as ended:
            return ended.result
        except AgentError as error:
            context.emit(Notice(text=str(error)))
            return ToolResult.said(f"{error}\nThe user has been told. Nothing ran.", failed=True)
        return replace(result, text=_without_repeats(result.text))

    def _checked(self, arguments: dict[str, Any]) -> tuple[str, list[str], list[str]]:
        code = arguments["code"].replace("\r\n", "\n").strip("\n").rstrip()
        inputs, outputs = list(arguments["inputs"] or ()), list(arguments["outputs"] or ())
        if is_r_cell(code):  # The model has written the first line itself.
            line, _, code = code.lstrip().removeprefix("%%R").partition("\n")
            magic = read_magic("R", line, f"\n{code}")
            code = magic.code.strip("\n")
            inputs, outputs = [*inputs, *magic.inputs], [*outputs, *magic.outputs]
        if not code.strip():
            raise BadArgumentsError("code is empty")
        for name in (*inputs, *outputs):
            if not (_NAME.fullmatch(name) and name.isidentifier()):
                raise BadArgumentsError(
                    f"{name!r} can't name a variable in both languages. Assign it to a plain name"
                )
        if unknown := [name for name in inputs if name not in self._kernel.variables()]:
            raise BadArgumentsError(
                f"Python has no {', '.join(unknown)}. Leave R's own variables out of inputs"
            )
        return code, list(dict.fromkeys(inputs)), list(dict.fromkeys(outputs))

    def _load(self, context: ToolContext) -> None:
        """A cell must load the magics, even if one that was since undone has done so."""
        void = self._kernel.void_counts
        cells = (cell for count, cell in enumerate(self._kernel.inputs()) if count not in void)
        if not (EXTENSION in sys.modules and any(map(_LOADS.search, cells))):
            # `%load_ext` prints a remark when it is run again, and then the cell doesn't verify.
            self._run_beside(f"%reload_ext {EXTENSION}", context)

    def _run_beside(self, code: str, context: ToolContext) -> None:
        if code and (result := self._steps.run(code, context)[1]).failed:
            raise StepEndedError(result)


def _attaching_quietly(code: str) -> str:
    """A package greets only the first time, or at random, and then the cell doesn't verify."""
    head = re.match(r"(?:[ \t]*(?:library\([\w.\"']+\)|#.*|)[ \t]*(?:[\n;]|\Z))*", code)
    end = head.end() if head else 0
    quiet = re.sub(r"(?m)(^[ \t]*|; *)(library\(.*?\))", r"\1suppressMessages(\2)", code[:end])
    return quiet + code[end:]


def _without_repeats(text: str) -> str:
    """rpy2 prints R's error, and then quotes both it and the whole cell in its exception."""
    return re.sub(
        r"(?s)\n(-{20,}\n|Traceback \(most recent call last\)).*RInterpreterError: .*?"
        r"(?=\n(The step was|What the step|Timed out|Stopped by))",
        "",
        text.replace("R callback write-console: ", ""),
    )
