"""A request as a typed query, where one fits it."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..agent.events import Event, TextDelta
from ..agent.model import Model, Request
from .queries.choosing import OPENING, form_of
from .queries.doubts import warning
from .queries.draft import UnfitError
from .queries.query import Query
from .queries.reading import follows_up, read_request
from .queries.writing import code_of

MAX_REPLY_TOKENS = 120


@dataclass(frozen=True)
class Written:
    query: Query
    code: str
    #: Why it may answer another question, or "".
    warning: str


def write_query(
    model: Model,
    request: str,
    frames: Mapping[str, Any],
    variables: Mapping[str, Any],
    earlier: Sequence[Query | None],
) -> Generator[Event, None, Written | None]:
    """`earlier` has each turn's query, and None for a turn that had none."""
    if follows_up(request) and not all(earlier[-1:]):
        return None
    try:
        draft = read_request(request, frames, earlier[-1] if earlier else None)
        form, choice = form_of(draft), ""
        if form.is_open:
            options = {"grammar": form.grammar(), "temperature": 0, "max_tokens": MAX_REPLY_TOKENS}
            asked = Request(form.messages(), options=options, fixed=len(OPENING))
            choice = yield from _quietly(model, asked)
        query = form.query(choice)
        doubts = warning(draft, query, was_asked=form.is_open)
        code = code_of(query, draft.family, variables)
        return Written(replace(query, is_doubted=bool(doubts)), code, doubts)
    except (UnfitError, LookupError, TypeError, ValueError):  # No frame is too odd for the model.
        return None


def _quietly(model: Model, request: Request) -> Generator[Event, None, str]:
    """The SQL is never run, so it isn't shown."""
    events = model.reply(request)
    try:
        while True:
            if not isinstance(event := next(events), TextDelta):
                yield event
    except StopIteration as end:
        return str(end.value.message.content)
    finally:
        events.close()
