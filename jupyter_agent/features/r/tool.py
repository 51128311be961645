"""The R tool: each call is a `%%R` cell, with the plain cells that it needs before and after.

Those cells fix what rpy2 would get wrong when it copies a frame to R, or back.
"""

import datetime
import decimal
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

from ...agent.events import Notice
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...analyst.kernel.executor import ShellExecutor
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...analyst.steps import StepEndedError, Steps
from ...base.errors import AgentError
from ...code.r import is_r_cell, read_cell
from . import embedded

#: R's integers are smaller than this, and its negative is their NA.
_R_INTEGERS = 2**31
_EXACT_IN_FLOATS = 2**53
_FAULTS = """function(name) {
  value <- get(name, globalenv())
  fault <- function(x) {
    if (inherits(x, "Date")) "date"
    else if (is.factor(x) || !is.atomic(x) || !anyNA(x)) ""
    else typeof(x)
  }
  if (is.data.frame(value)) vapply(value, fault, "", USE.NAMES = FALSE) else fault(value)
}"""
_COLUMN_FIXES = {
    "date": 'pd.to_datetime({0}, unit="D")',
    "integer": '{0}.astype("Int64").mask({0} == -(2**31))',
    "logical": '{0}.map(str).map({{"True": True, "False": False}}).astype("boolean")',
}
_VECTOR_FIXES = {
    "date": _COLUMN_FIXES["date"],
    "integer": "np.where({0} == -(2**31), np.nan, {0})",
}

EXTENSION = "rpy2.ipython"

_LOADS = re.compile(r"(?m)^\s*%(re)?load_ext\s+rpy2\.ipython\b")
_NAME = re.compile(r"[^\W\d_]\w*")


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
    def __init__(self, kernel: ShellExecutor) -> None:
        self._tool = RTool(kernel)
        self._is_asked_for = False

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._is_asked_for = bool(re.search(r"\bR\b|ggplot", run.prompt))
        return [self._tool] if run.settings.r and not run.is_small else []

    def wanted(self) -> Iterable[str]:
        """If the request names R, the model is spared the step of fetching the tool."""
        return [self._tool.name] if self._is_asked_for else []

    def known_tools(self) -> Iterable[Tool]:
        return [self._tool]


class RTool(Tool):
    _kind = "steps"
    _is_evidence = False

    def __init__(self, kernel: ShellExecutor) -> None:
        super().__init__(r, description=" ".join(str(r.__doc__).split()))
        self._kernel = kernel
        self._steps = Steps(kernel)

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        code, inputs, outputs = self._checked(arguments)
        try:
            with context.interrupts.limited(context.timeout):
                embedded.start(context.interrupts)
            if fault := embedded.syntax_error(code):
                return ToolResult.said(f"R can't read this. Nothing ran.\n{fault}", failed=True)
            self._load(context)
            converting, inputs = _cell_before(inputs, self._kernel.variables())
            self._run_beside(converting, context)
            options = [f" -{f} {','.join(n)}" for f, n in (("i", inputs), ("o", outputs)) if n]
            cell = f"%%R{''.join(options)}\n{_attaching_quietly(code)}"
            _, result = self._steps.run(cell, context, risky=arguments["risky"])
            if not result.failed and not result.was_edited:
                self._run_beside(_cell_after(outputs, self._kernel.variables()), context)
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
            magic = read_cell(code)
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


def _cell_before(names: list[str], variables: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The cell to run first, which may be empty, and what to write after `-i`."""
    lines, inputs = [], []
    for name in names:
        if change := _conversion(variables[name]):
            lines.append(f"_{name}_for_r = {name}{change}")
        inputs.append(f"{name}=_{name}_for_r" if change else name)
    heading = "# As types that R can take."
    return "\n".join([heading, *lines]) if lines else "", inputs


def _cell_after(names: list[str], variables: Mapping[str, Any]) -> str:
    """The cell to run afterwards, which may be empty."""
    fixes = "\n".join(line for name in names for line in _fixes(name, variables.get(name)))
    modules = {"np.where(": "import numpy as np", "pd.to_datetime(": "import pandas as pd"}
    imports = [line for use, line in modules.items() if use in fixes]
    heading = "# R's dates and missing values, as Python has them."
    return "\n".join([heading, *imports, fixes]) if fixes else ""


def _conversion(value: Any) -> str:
    """The method calls that give a value types that R can take."""
    import pandas as pd

    change = ""
    if type(value).__module__.startswith(("polars.dataframe", "pyarrow")):
        if not hasattr(value, "columns"):
            return ""
        change, value = ".to_pandas()", value.to_pandas()
    if isinstance(value, pd.Series):
        kind = _better_type(value)
        return f".astype({kind!r})" if kind else ""
    if not isinstance(value, pd.DataFrame):
        return ""
    if any(type(label) is not str for label in value.columns):
        change += ".pipe(lambda frame: frame.set_axis(list(map(str, frame.columns)), axis=1))"
    kinds = {str(label): _better_type(column) for label, column in value.items()}
    kinds = {label: kind for label, kind in kinds.items() if kind}
    return f"{change}.astype({kinds!r})" if kinds else change


def _better_type(column: Any) -> str:
    kind, known = column.dtype.kind, column.dropna()
    is_arrow = "pyarrow" in str(column.dtype)
    if str(column.dtype) == "category" or known.empty:
        return ""
    if kind in "iu":
        largest = max(-int(known.min()), int(known.max()))
        if largest > _EXACT_IN_FLOATS:
            return "string"  # Such as ids, which must keep every digit.
        is_wide = largest >= _R_INTEGERS or (kind == "u" and column.dtype.itemsize > 2)
        return "float64" if is_wide or is_arrow else ""
    first = type(known.iloc[0])
    if first is decimal.Decimal or (is_arrow and kind == "f"):
        return "float64"
    if first is datetime.date:
        return "datetime64[s]"
    return "boolean" if is_arrow and kind == "b" else ""


def _fixes(name: str, value: Any) -> Iterator[str]:
    import numpy as np
    import pandas as pd

    if isinstance(value, pd.DataFrame | np.ndarray):
        name_in_r = import_module("rpy2.rinterface").StrSexpVector([name])
        faults = list(embedded.r_function(_FAULTS)(name_in_r))
        if isinstance(value, np.ndarray):
            if fix := _VECTOR_FIXES.get(faults[0]):
                yield f"{name} = {fix.format(name)}"
        elif value.columns.is_unique and len(faults) == len(value.columns):
            for label, fault in zip(value.columns, faults, strict=True):
                if fix := _COLUMN_FIXES.get(fault):
                    column = f"{name}[{str(label)!r}]"
                    yield f"{column} = {fix.format(column)}"
