"""Finding the inputs that nobody gave, where the request and the kernel leave one choice."""

import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from ...data.describe import is_frame
from ...data.focus import Focus
from .inputs import Input, InputError, labels_of, sorts_of
from .steps import Steps

# How far after a word such as "by" the column's name may stand.
CUE_WORDS = 4
MAX_COLUMNS = 200

_FIGURE = re.compile(r"(?<!\w)\d[\d,]*(?:\.\d+)?")


@dataclass(frozen=True)
class Finder:
    prompt: str
    variables: Mapping[str, Any]
    #: The names of what skills leave behind, which is taken only if the request names it.
    scratch: Container[str] = ()

    def complete(self, steps: Steps, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every input, checked. With none `given`, each column that the request names is used."""
        inputs = steps.inputs
        if unknown := [name for name in given if name not in inputs]:
            raise InputError(f"{unknown[0]} is no input. They are: {', '.join(inputs) or 'none'}.")
        # An empty value turns an optional input off.
        values: dict[str, Any] = {n: None if v == "" else v for n, v in given.items()}
        values = {n: v for n, v in values.items() if v is not None or inputs[n].optional}
        for one in inputs.values():
            if one.name not in values and one.kind == "frame":
                values[one.name] = self._frame(one, steps, values)
            elif one.name not in values and one.kind != "column":
                values[one.name] = self._plain(one, must_be_sure=not given)
            frame = self.variables[values[one.frame]] if one.kind.startswith("column") else None
            if one.name in values:
                values[one.name] = one.checked(values[one.name], frame, self.variables)
        for name in (name for name, one in inputs.items() if one.kind == "frame"):
            columns = [one for one in inputs.values() if (one.kind, one.frame) == ("column", name)]
            if any(one.name not in values for one in columns):
                values |= self._columns(columns, self.variables[values[name]], values, not given)
            chosen = [values[one.name] for one in columns if values[one.name] is not None]
            if len(set(chosen)) < len(chosen):
                raise InputError(
                    f"{' and '.join(c.name for c in columns)} must be different columns."
                )
        return {name: values[name] for name in inputs}

    def _plain(self, one: Input, *, must_be_sure: bool) -> Any:
        """The choice that the request names, or the default if it may mean no other value."""
        focus = Focus(self.prompt)
        named = [
            choice
            for choice, others in one.choices.items()
            if any(focus.names(word) or _spelled(word, self.prompt) for word in (choice, *others))
        ]
        if len(named) == 1:
            return named[0]
        # A figure may as well be a year or a filter, so it is never taken, only left open.
        figures = _FIGURE.findall(self.prompt) if one.kind == "number" else []
        has_other_figure = any(float(text.replace(",", "")) != one.default for text in figures)
        if must_be_sure and (has_other_figure or (named and str(one.default) not in named)):
            raise InputError(f"it is not clear what to take as {one}")
        return one.default

    def _frame(self, one: Input, steps: Steps, values: Mapping[str, Any]) -> Any:
        focus = Focus(self.prompt)
        others = [o for o in steps.inputs.values() if o.kind == "frame" and o is not one]
        taken = [values.get(other.name, other.default) for other in others]
        frames = {n: v for n, v in self.variables.items() if is_frame(v) and n not in taken}
        if not frames:
            raise InputError(f"{one.name} must be a pandas DataFrame, and there is none. Load one.")
        named = [name for name in frames if focus.names(name)]
        # A saved run's results are named after its request's words.
        if one.default in list(frames):
            named = [name for name in named if _unnumbered(name) not in steps.makes]
        own = [name for name in frames if _unnumbered(name) not in self.scratch]
        if one.default in (likely := named or own or list(frames)):
            return one.default
        spoken_of = {name: len(self._mentioned(frames[name])) for name in likely}
        best = [name for name, count in spoken_of.items() if count == max(spoken_of.values())]
        # Of two frames that are both open, nothing says which is which.
        is_alone = all(isinstance(name, str) and name in self.variables for name in taken)
        return best[0] if len(best) == 1 and is_alone else None

    def _mentioned(self, frame: Any, text: str | None = None) -> list[Any]:
        labels = labels_of(frame)
        text = self.prompt if text is None else text
        found = Focus(text).mentioned(labels)
        spelled = [name for name in found if _spelled(name, text)]
        # "total price" names that column, and not also `price`, nor `total price net`.
        rest = text
        for name in sorted(spelled, key=len, reverse=True):
            if not _spelled(name, rest):
                spelled.remove(name)
            rest = re.sub(_as_word(name), " ", rest)
        return [labels[name] for name in dict.fromkeys(spelled + Focus(rest).mentioned(labels))]

    def _columns(
        self, wanted: Sequence[Input], frame: Any, values: Mapping[str, Any], uses_all: bool
    ) -> dict[str, Any]:
        used = [values[one.name] for one in wanted if one.name in values]
        mentioned = [label for label in self._mentioned(frame) if label not in used]
        missing = [one for one in wanted if one.name not in values]
        options = [self._options(one, frame, mentioned, used) for one in missing]
        ways = (
            way
            for way in product(*options)
            if len(set(way) - {None}) == len(way) - way.count(None)
            and (not uses_all or set(mentioned) <= set(way))
        )
        if [] in options:
            raise InputError(f"no column was found to take as {missing[options.index([])]}")
        if len(found := list(islice(ways, 2))) != 1:
            open_ones = [one for one in missing if not one.optional] or missing
            raise InputError(f"it is not clear which to take as {'; '.join(map(str, open_ones))}")
        return {one.name: label for one, label in zip(missing, found[0], strict=True)}

    def _options(self, one: Input, frame: Any, mentioned: list[Any], used: list[Any]) -> list[Any]:
        def fits(label: Any) -> bool:
            return label not in used and one.fits(frame[label])

        labels = labels_of(frame)
        if named := self._cued(one, frame, fits) or [*filter(fits, mentioned)]:
            return named
        if str(one.default) in labels and fits(labels[str(one.default)]):
            return [labels[str(one.default)]]
        rest = [*filter(fits, labels.values())] if len(labels) <= MAX_COLUMNS else []
        if "date" in one.holds:  # A column of years beside it says less of the same.
            rest = [label for label in rest if "date" in sorts_of(frame[label])] or rest
            # Any of several dates keeps the rows in order of time, and none would not.
            rest = rest[:1] if one.optional else rest
        return rest if len(rest) == 1 or not one.optional else [None]

    def _cued(self, one: Input, frame: Any, fits: Callable[[Any], bool]) -> list[Any]:
        for word in one.after:
            for cue in re.finditer(_as_word(word), self.prompt):
                following = self.prompt[cue.end() :].split()
                for count in range(1, CUE_WORDS + 1):
                    if near := [*filter(fits, self._mentioned(frame, " ".join(following[:count])))]:
                        return near
        return []


def _unnumbered(name: str) -> str:
    return re.sub(r"_\d+$", "", name)


def _as_word(name: str) -> str:
    return rf"(?i)(?<!\w){re.escape(name)}(?!\w)"


def _spelled(name: str, text: str) -> bool:
    return re.search(_as_word(name), text) is not None
