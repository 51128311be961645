"""R's magics. All of R's state counts as one object, which most cells change."""

import re
from typing import TYPE_CHECKING

from .. import r
from . import storage
from .state import SETTINGS, State
from .values import HOLE, Value, new

if TYPE_CHECKING:
    from .cells import Reader

_R = "R"
_ONLY_LOOKS = re.compile(
    r"print|cat|str|summary|head|tail|dim|nrow|ncol|names|colnames|class|length|levels|table|c"
    r"|unique|mean|median|sd|var|cor|sum|min|max|range|quantile|round|is\.na|paste0?|ls|coef"
    r"|confint|anova|AIC|plot|hist|boxplot|barplot|lines|points|abline|legend"
)
_DRAWS = re.compile(r"plot|hist|boxplot|barplot|pairs|ggplot")
_RANDOM = re.compile(r"sample(\.int|_n|_frac)?|r(norm|unif|binom|pois|exp|gamma|beta|t)|kmeans")


def run_magic(reader: "Reader", name: str, line: str, body: str) -> Value:
    state, magic = reader.state, r.read_magic(name, line, body)
    code = r.read_code(magic.code)
    called = [call.name for call in code.calls]
    state.facts.traits.packages.add("rpy2")
    for python in (*magic.inputs.values(), *magic.helpers):
        state.read(reader.load(python.partition(".")[0]))
    state.read_hidden(_R)
    if magic.inputs or code.assigns or not all(map(_ONLY_LOOKS.fullmatch, called)):
        state.change_hidden(_R)
    _files(state, code)
    for function in called:
        if function == "set.seed":
            state.seeded.add(_R)
        state.facts.traits.unseeded |= bool(_RANDOM.fullmatch(function)) and _R not in state.seeded
        state.facts.traits.clock |= function in ("Sys.time", "Sys.Date", "system.time")
        state.facts.draws |= bool(_DRAWS.fullmatch(function))
    for output in magic.outputs:
        reader.bind(output, new("table"))
    return new("table")


def _files(state: State, code: r.Code) -> None:
    for action in r.actions_of(code):
        path = action.target and action.target.replace(r.HOLE, HOLE)
        if action.kind == "read":
            storage.read(state, path)
        elif action.kind == "write":
            storage.write(state, path)
        elif action.kind in ("delete", "run"):
            storage.look(state, None)
            storage.write(state, None)
        elif action.kind == "enter":
            state.change_hidden(SETTINGS)
    if any(re.fullmatch(r"list\.files|dir|file\.exists", call.name) for call in code.calls):
        storage.look(state, None)
