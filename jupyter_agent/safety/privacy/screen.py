"""What the model is sent under `schema`, in place of descriptions and outputs.

Labels are sorted into names, which may be sent, and those that may be values. A label is a name if
the user's data had it at the time of the prompt, or a file had it when it was read. One that first
appears after a step stays hidden, unless all its words are known already.
"""

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from ...agent.events import Event, StepFinished, StepOutput, StepStarted
from ...agent.gate import visible
from ...agent.messages import Memory, Message, ToolCall, code_in, said
from ...agent.model import Request
from ...agent.observations import is_figure, plain
from ...agent.tool import ToolResult
from ...base.metadata import Cell, Output
from ...code.literals import without_literals
from ...data.databases import is_connection
from ...data.databases.catalogue import Wanted
from ...data.description import Description, rest_line
from ...data.focus import Focus
from ...data.lookups import Lookups
from ...data.surroundings import data_files
from .lineage import Lineage, lineage_of
from .references import Filled, fill_in
from .structure import structure

_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"\w+")
# What pandas and the chart tool call the columns that they make.
_LIBRARY_WORDS = (
    "count size sum mean median min max std var nunique first last index level value variable "
    "proportion x y left right all total rows share"
)

INSTRUCTIONS = """\
Privacy: you see names, types and shapes, never values or printed output. Don't try to get at \
values. Labels made from values show as columns[i]. Keep each result in a variable, and write \
your answer with references, which are filled in for the user: {{total:,.2f}}, \
{{top.index[0]}}, {{stats['mean']}}, or {{table}} for a small frame. They take attributes and \
constant subscripts, no calls. Claim nothing that depends on a value: compute even words such \
as "rose" or "fell" into a variable."""

RESULT_BUDGET = 1500

_FAILED_LINE = re.compile(r"(?:Cell In ?\[\d+\]|<ipython-input-[\w-]+>\"?), line (\d+)")
_QUOTED = re.compile(r"'([^'\n]+)'")
# How SQLite, DuckDB, PostgreSQL and MySQL say what is wrong with a query. They hold no value.
_SQL_FAULT = re.compile(
    r"(?i)no such (column|table|function)|ambiguous (column name|reference)|is ambiguous"
    r"|syntax error|unknown column|not found in FROM clause|does not exist"
    r"|must appear in the GROUP BY clause"
)
_SQL_NAME = re.compile(r'(?:"|: |with name )(?:\w+\.)*(\w+)')

# The first such line, as a later one may be part of the message.
_ERROR_TYPE = re.compile(r"(?m)^[A-Z]\w*(?:Error|Exception)\b")


class Labels:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._hidden: set[str] = set()
        self._words = set(_LIBRARY_WORDS.split())
        self._sent: set[str] = set()

    def note_sent(self, texts: Iterable[str]) -> None:
        """Text from the user or the model, which has left the machine already."""
        for text in texts:
            self._sent.update(_NAME.findall(text))
            self._words.update(_WORD.findall(text.casefold()))

    def admit(self, label: str, *, trusted: bool) -> bool:
        """Whether to show `label`. It is `trusted` if its holder is as the user has it."""
        if trusted and label not in self._hidden and label not in self._names:
            self._names.add(label)
            self._words.update(_WORD.findall(label.casefold()))
        if not (known := self.knows(label)):
            self._hidden.add(label)
        return known

    def knows(self, label: str) -> bool:
        bare = label.strip("'\"")
        words = _WORD.findall(bare.casefold())
        # Any code has small numbers in it, so a number among the words proves nothing.
        if label in self._names or (bare.isidentifier() and bare in self._sent):
            return True
        return bool(words) and all(w in self._words and not w.isdigit() for w in words)

    def is_name(self, text: str) -> bool:
        """Whether a string in code is the name of a column, a table or a file."""
        return text in self._names or repr(text) in self._names


class Kernel(Protocol):
    def variables(self) -> Mapping[str, Any]: ...

    def inputs(self) -> Sequence[str]:
        """The source of every cell and step that has run."""

    def result(self, execution_count: int | None) -> object:
        """The value of that cell's last line."""


class Screen:
    """Lasts as long as the kernel, because a label that a step made stays hidden."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._labels = Labels()
        self._lookups = Lookups()
        self._lineage = Lineage()
        #: That of the notebook's cells, which no step has to work out again.
        self._of_cells = Lineage()
        #: The variables whose names may be sent, and those that may be named after values.
        self._names: set[str] = set()
        self._unnamed: set[str] = set()

    def copy(self) -> "Screen":
        """A screen that can be changed without changing this one."""
        other = copy.copy(self)
        other._labels = copy.deepcopy(self._labels)
        return other

    def begin_request(self, cells: Sequence[Cell]) -> None:
        """What is there now is the user's, unless the code that made it says otherwise."""
        self._of_cells = lineage_of(cell["source"] for cell in cells if cell["cell_type"] == "code")
        self._lookups.expire()
        self._survey(lambda name, _: name not in self._lineage.reshaped)
        for name in data_files():
            self._labels.admit(name, trusted=True)

    def note_sent(self, messages: Sequence[Message]) -> None:
        """`messages` have been sent, or are about to be."""
        sent = [m for m in messages if m.role != "tool" and m.safe is not None]
        self._labels.note_sent(message.safe or "" for message in sent)
        self._labels.note_sent(Focus(call.arguments).text for m in sent for call in m.tool_calls)

    def after_load(self, before: Mapping[str, Any]) -> None:
        self._survey(lambda name, value: _is_new(name, value, before))

    def variables(self) -> dict[str, Any]:
        """The variables whose names were not made from values."""
        return {n: value for n, value in self._kernel.variables().items() if n in self._names}

    def files(self) -> dict[str, str]:
        admit = partial(self._labels.admit, trusted=False)
        return {name: size for name, size in data_files().items() if admit(name)}

    def cells(self, cells: Sequence[Cell]) -> list[Cell]:
        return [
            {"id": cell["id"], "cell_type": "code", "source": self.code(cell["source"])}
            for cell in cells
            if cell["cell_type"] == "code"
        ]

    def code(self, source: str) -> str:
        return without_literals(source, self._labels.is_name)

    def describe(self, name: str, value: Any, lookups: Lookups, wanted: Wanted) -> Description:
        return self._describe(name, value, lookups, wanted, trusted=False)

    def knows(self, label: str) -> bool:
        return self._labels.knows(label)

    def after_call(
        self, call: ToolCall, events: Sequence[Event], before: Mapping[str, Any]
    ) -> list[str]:
        """Take note of what the call made, and say how each of its steps went."""
        if not any(isinstance(event, StepStarted) for event in events):
            return []
        if call.name == "load_data":
            self.after_load(before)
        else:
            self._survey(lambda n, value: n in self._lineage.read and _is_new(n, value, before))
        self.files()
        lines: list[str] = []
        outputs: list[Output] = []
        code = ""
        for event in events:
            if isinstance(event, StepStarted):
                # Nothing is quoted from code that the user changed, or that was in the notebook.
                is_own = event.code.strip() == code_in(call).strip() and not event.in_place
                outputs, code = [], code_in(call) if is_own else ""
            elif isinstance(event, StepOutput):
                outputs = event._after(outputs)
            elif isinstance(event, StepFinished):
                lines += (self._output(one, event, code) for one in outputs)
        return list(dict.fromkeys(lines))

    def _survey(self, trusts: Callable[[str, object], bool]) -> None:
        """Sort every label there is into names and hidden ones."""
        self._lineage = lineage = lineage_of(self._kernel.inputs(), after=self._of_cells)
        variables = self._kernel.variables()
        self._lookups.begin_round(variables.values())
        trusted = {name for name, value in variables.items() if trusts(name, value)}
        found = set() if lineage.makes_names else trusted - self._unnamed
        self._names = self._names | lineage.mentioned | found
        self._unnamed = self._unnamed | (variables.keys() - self._names)
        # The trusted first, or a label that both kinds have would be hidden.
        for name in sorted(variables, key=lambda name: name not in trusted):
            value = variables[name]
            self._describe(name, value, self._lookups, Wanted(Focus()), trusted=name in trusted)

    def _describe(
        self, name: str, value: Any, lookups: Lookups, wanted: Wanted, *, trusted: bool
    ) -> Description:
        if is_connection(value):  # Its tables are read bit by bit, as they are asked about.
            trusted = name not in self._lineage.written_to and not self._lineage.names_tables
        shows = partial(self._labels.admit, trusted=trusted)
        return structure(value, lookups, wanted, shows, self._labels.knows)

    def _output(self, output: Output, step: StepFinished, code: str) -> str:
        if output["output_type"] == "error":
            return _error(output, code)
        if output["output_type"] == "stream":
            return f"[{output['name']} shown to the user only]"
        if is_figure(output):
            return "[figure shown to the user only]"
        value = self._kernel.result(step.execution_count)
        if output["output_type"] != "execute_result" or value is None:
            return "[output shown to the user only]"
        found = self.describe("", value, self._lookups, Wanted(Focus()))
        lines = found.lines(found.parts, RESULT_BUDGET)
        rest = rest_line([name for name in found.parts if name not in lines])
        return "\n".join([f"Result: {found.head}", *lines.values(), *rest])


def _is_new(name: str, value: object, before: Mapping[str, Any]) -> bool:
    return name not in before or before[name] is not value


def _error(output: Output, code: str) -> str:
    """Of the message, only a database's stock phrase and what it quotes of the model's code."""
    text = output["ename"] if output["ename"].isidentifier() else "An error"
    place, lines = _FAILED_LINE.search(plain("\n".join(output["traceback"]))), code.split("\n")
    if code and place and 0 < int(place[1]) <= len(lines):
        text += f" in line {place[1]}: {lines[int(place[1]) - 1].strip()}"
    own = {*re.findall(r"[^\W\d]\w*", code), *_QUOTED.findall(code.replace('"', "'"))}
    # pandas begins with the query, which the model knows.
    message = re.sub(r"(?s)\AExecution failed on sql '.*?': ", "", output["evalue"])
    words = _QUOTED.findall(message)
    if fault := _SQL_FAULT.search(message):
        text += f"\nIt says: {fault[0].lower()}."
        line = next(line for line in message.split("\n") if fault[0] in line)
        words = [*_QUOTED.findall(line), *_SQL_NAME.findall(line)]
    if quoted := [word for word in words if word in own]:
        text += f"\nIt is about {', '.join(map(repr, dict.fromkeys(quoted)))}."
    return f"{text}\nThe {'rest' if fault else 'message'} is withheld."


class Privacy:
    """The analyst's side: it screens the results of calls, and fills in the answer."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._screen = Screen(kernel)
        self._memory = Memory()
        #: Set during a run that may send no data value.
        self.screen: Screen | None = None
        #: What stands in the last answer for its references.
        self.filled: list[Filled] = []

    def copy(self) -> "Privacy":
        other = copy.copy(self)
        other._screen = self._screen.copy()
        return other

    def for_sub_agent(self, memory: Memory) -> "Privacy":
        """For a sub-agent, in the same run and behind the same screen."""
        other = copy.copy(self)
        other._memory = memory
        return other

    def begin(self, level: str, memory: Memory, cells: Sequence[Cell], prompt: str) -> None:
        self._memory = memory
        self.filled = []
        self.screen = self._screen if level == "schema" else None
        if self.screen:
            self.screen.note_sent([said("user", prompt)])
            self.screen.begin_request(cells)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """The columns of the files that are read meanwhile are names."""
        before = self._kernel.variables()
        yield
        if self.screen:
            self.screen.after_load(before)

    def cells(self, cells: Sequence[Cell]) -> Sequence[Cell]:
        """The very same object where nothing has to be left out."""
        if not self.screen:
            return cells
        errors = {cell["id"]: _ERROR_TYPE.findall(plain(cell.get("error", ""))) for cell in cells}
        return [c | {"error": "".join(errors[c["id"]][:1])} for c in self.screen.cells(cells)]

    def with_instructions(self, request: Request) -> Request:
        if not self.screen:
            return request
        first, *rest = request.messages
        if first.role != "system":
            return replace(request, messages=[said("system", INSTRUCTIONS), first, *rest])
        system = said("system", f"{first.content}\n{INSTRUCTIONS}")
        return replace(request, messages=[system, *rest])

    def call(
        self, call: ToolCall, run: Callable[[], ToolResult], events: list[Event]
    ) -> ToolResult:
        """`events` is the run's record, which `run` adds to."""
        if not self.screen:
            return run()
        self.screen.note_sent(visible(self._memory.messages[-1:], "schema"))
        first, before = len(events), self._kernel.variables()
        result = run()
        # A skill's step was not written by a model that saw no value, so it can't be quoted.
        is_models = any(call in m.tool_calls and m.safe is not None for m in self._memory.messages)
        quotable = call if is_models else replace(call, arguments="{}")
        lines = self.screen.after_call(quotable, events[first:], before)
        if result.safe is None and not lines:
            return result
        return replace(result, safe="\n".join(filter(None, [*lines, result.safe])) or "(no output)")

    def bad_references(self, answer: str) -> str:
        """What to tell the model, if its answer can't be filled in."""
        faults = fill_in(answer, self._kernel.variables()).faults if self._fills(answer) else []
        advice = "These references can't be filled in. Fix them, and give the whole answer again."
        return "\n".join([advice, *faults]) if faults else ""

    def filled_in(self, answer: str) -> str:
        if not self._fills(answer):
            return answer
        found = fill_in(answer, self._kernel.variables())
        self.filled = found.filled
        return found.text

    def _fills(self, answer: str) -> bool:
        """After a change of level, a model keeps writing references, as in its earlier answers."""
        if "{{" not in answer:
            return False
        earlier = (m for m in self._memory.messages if m.privacy == "schema")
        return bool(self.screen) or any("{{" in (message.safe or "") for message in earlier)
