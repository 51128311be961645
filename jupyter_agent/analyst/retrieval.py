"""Having the model choose among many tools, notes and skills, where words alone would miss."""

import re
from collections.abc import Generator, Mapping

from ..agent.events import Event, Notice, Progress
from ..agent.observations import shorten
from ..base.errors import AgentError
from ..base.ranking import Index
from .run import AnalystRun

CATALOGUE_CHARACTERS = 60_000
LINE_CHARACTERS = 120

BRIEF = (
    "Choose what an analyst needs for the request from the catalogue of tools, notes and skills. "
    "Reply with up to 8 names, the most useful first, one on each line. If none helps, say none."
)


def chosen_by_model(
    run: AnalystRun, catalogue: Mapping[str, str]
) -> Generator[Event, None, list[str] | None]:
    """Names from `catalogue`, or None if the model can't be asked."""
    # What the ranker likes comes first, in case the catalogue has to be cut.
    index = Index({name: f"{name} {text}" for name, text in catalogue.items()})
    names = dict.fromkeys([*(hit.key for hit in index.search(run.prompt)), *catalogue])
    lines = (f"{name}: {' '.join(catalogue[name].split())[:LINE_CHARACTERS]}" for name in names)
    listing = "\n".join(lines)[:CATALOGUE_CHARACTERS]
    yield Progress(text="Choosing tools")
    try:
        reply = yield from run.asker.consult(
            BRIEF, f"Request: {shorten(run.prompt, 4000)}\n\n{listing}"
        )
    except AgentError as error:
        yield Notice(text=f"The model could not choose tools, so they were ranked. {error}")
        return None
    places = {
        n: re.search(rf"(?<![\w-]){re.escape(n)}(?![\w-])", reply) for n in names if n in reply
    }
    return [name for _, name in sorted((at.start(), n) for n, at in places.items() if at)]
