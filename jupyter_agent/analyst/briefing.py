"""Telling the model what is in the kernel and the notebook: all at first, then only changes."""

import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..agent.messages import Briefing
from ..agent.observations import observation, shorten
from ..base.metadata import Cell
from ..base.secrets import Masker
from ..base.text import counted
from ..data.databases import is_connection
from ..data.databases.catalogue import Wanted
from ..data.definitions import Definitions, definition_news
from ..data.describe import describe, holds_tables
from ..data.focus import Focus
from ..data.lookups import Lookups
from ..data.notes import note_news
from ..data.scratch import Scratch
from ..data.surroundings import (
    data_files,
    file_news,
    files_in_focus,
    installed_libraries,
    library_news,
)
from ..data.values import listed
from ..data.variable_news import VariableNews, was_described

if TYPE_CHECKING:
    from ..safety.privacy.screen import Screen

CELLS_BUDGET = 3000
SOURCE_BUDGET = 600
OUTPUT_BUDGET = 200

SAVED_RESULTS = (
    "The earlier turns' results were saved in the notebook by an earlier kernel, and may be out of "
    "date. Compute them again before you use them."
)

_CELL, _RESTART, _SAVED = "cell ", "restart", "saved results"
_NOT_RUN = ", not run in this kernel"
_INSTALLS = re.compile(r"install|\b(pip|uv|conda|mamba)\b|sys\.path")
_CHANGES_TABLES = re.compile(
    r"(?i)\b(create|alter|drop)\s+(\w+\s+){0,3}(table|view|schema|database)\b|\b(at|de)tach\s"
    r"|\bcomment\s+on\s+(table|column|view)\b"
    r"|\b(commit|rollback|executescript|create_all|drop_all|create_view|write_database)\b"
    r"|\.(to_sql|to_table|create|drop_table|backup)\(|sqlite3\.connect"
)


class Briefer:
    """Remembers what databases and clusters said, so that a step doesn't have to ask again."""

    def __init__(self) -> None:
        self._lookups = Lookups()
        self.scratch = Scratch()
        self._installed: list[str] = []
        self._is_new_request = True
        #: The notes that the model has picked for this request.
        self.chosen_notes: Sequence[str] = ()
        #: The conversation was rebuilt from outputs that this kernel didn't make.
        self.has_saved_results = False
        #: What the project's files say of its tables. A feature sets it for each request.
        self.documented: Sequence[Definitions] = ()

    def begin_request(self) -> None:
        """Since the last one, the user or anybody else may have changed anything."""
        self._is_new_request, self.chosen_notes, self.documented = True, (), ()

    def brief(
        self,
        known: Mapping[str, str],
        variables: Mapping[str, Any],
        cells: Sequence[Cell],
        focus: str,
        share: float,
        before_restart: Iterable[str],
        screen: "Screen | None" = None,
        *,
        only: Container[str] | None = None,
    ) -> Briefing:
        """What differs from `known`, in no more than this `share` of the budgets.

        With a `screen`, it holds no data value. With `only`, it is for a small model, and tells of
        those variables, of no library, and of fewer files.
        """
        about, thorough, self._is_new_request = Focus(focus), self._is_new_request, False
        self._lookups.begin_round(variables.values())
        if thorough or _CHANGES_TABLES.search(about.text):
            self._lookups.expire()
        if only is None and (thorough or _INSTALLS.search(about.text)):
            self._installed = installed_libraries()
        mask = Masker.of(variables)
        wanted = Wanted(about, documented=self.documented)
        news = VariableNews(
            known, wanted, share, self._lookups, thorough, screen.describe if screen else describe
        )
        described = screen.variables() if screen else variables
        self.scratch.note(variables, about)
        hidden = self.scratch.hidden(variables, about, keeps_charts=bool(screen))
        # One that the model knows stays, or it would be told that the variable is gone.
        described = {
            n: v for n, v in described.items() if n not in hidden or was_described(n, known)
        }
        files = screen.files() if screen else data_files()
        if only is not None:
            described = {name: value for name, value in described.items() if name in only}
            if any(map(holds_tables, described.values())):  # Or it reads the loaded files again.
                files = files_in_focus(known, files, about)
        parts = [
            library_news(known, self._installed, about) if only is None else Briefing(),
            file_news(known, files, about, share),
            note_news(known, about, share, self.chosen_notes),
            _cells(known, cells, share, mask, screen),
            news.of(described, self.scratch.only_named(described)),
            _saved_results(known) if self.has_saved_results else Briefing(),
            _restart(known, [name for name in before_restart if name not in variables]),
        ]
        if not screen:  # A comment or a view's query may quote values.
            tables = self._definitions(described, wanted)
            parts.append(definition_news(known, tables, about, share, mask, advises=only is None))
        text = "\n\n".join(part.text for part in parts if part.text)
        facts = {subject: fact for part in parts for subject, fact in part.facts.items()}
        return Briefing(text and mask(text), facts, is_safe=bool(screen))

    def _definitions(self, variables: Mapping[str, Any], wanted: Wanted) -> list[Definitions]:
        tables = []
        for name, value in variables.items():
            if is_connection(value):
                found = describe(name, value, self._lookups, wanted).definitions()
                tables += [replace(table, source=f"{name}.") for table in found]
        return [*tables, *self.documented]


def _saved_results(known: Mapping[str, str]) -> Briefing:
    return Briefing() if _SAVED in known else Briefing(SAVED_RESULTS, {_SAVED: SAVED_RESULTS})


def _restart(known: Mapping[str, str], lost: Sequence[str]) -> Briefing:
    if _RESTART in known or not lost:
        return Briefing()
    text = f"The kernel was restarted. Variables that are gone: {listed(lost)}"
    return Briefing(text, {_RESTART: text})


def _cells(
    known: Mapping[str, str],
    cells: Sequence[Cell],
    share: float,
    mask: Callable[[str], str],
    screen: "Screen | None",
) -> Briefing:
    facts: dict[str, str | None] = {}
    shown, left_out, budget = [], 0, CELLS_BUDGET * share
    for cell in reversed(cells):  # The nearest to the prompt matter most.
        key, source = _CELL + cell["id"], cell["source"].strip()
        # Screening parses the code, so it is kept for the few cells that are new and have room.
        fact = f"screened {hash(source)}" if screen else source
        state = _NOT_RUN if "saved_output" in cell else ""
        if not source or known.get(key) == fact + state or (screen and cell["cell_type"] != "code"):
            continue
        facts[key] = fact + state
        if budget <= 0:
            left_out += 1
            continue
        if screen:
            (cell,) = screen.cells([cell])
            source = cell["source"].strip()
        is_edited = known.get(key, fact).removesuffix(_NOT_RUN) != fact
        kind = f"{'edited ' if is_edited else ''}{cell['cell_type']}{state}"
        # Masked before it is cut, as half a password would no longer be recognised.
        text = f"[{kind}]\n{shorten(mask(source), SOURCE_BUDGET)}"
        if output := mask(observation(cell.get("output", ""), CELLS_BUDGET)).strip():
            text += (
                f"\n[output]\n{output[:OUTPUT_BUDGET]}{' ...' if output[OUTPUT_BUDGET:] else ''}"
            )
        budget -= len(text) + 1
        if budget > 0:
            shown.append(text)
        else:
            left_out += 1
    if not shown:
        return Briefing("", facts)
    earlier = f" ({counted(left_out, 'earlier one')} left out)" if left_out else ""
    news = "New or edited cells" if any(key.startswith(_CELL) for key in known) else "Cells"
    return Briefing(
        "\n".join([f"{news} in the notebook{earlier}:", *reversed(shown), "[end]"]), facts
    )
