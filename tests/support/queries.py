"""Small tables, and the way from requests to what a typed query prints."""

import io
from contextlib import redirect_stdout

import pandas as pd

from jupyter_agent.small.plots import last_plot
from jupyter_agent.small.queries.choosing import form_of
from jupyter_agent.small.queries.reading import read_request
from jupyter_agent.small.queries.writing import code_of
from jupyter_agent.small.querying import write_query


def library():
    days = ["2021-01-04", "2021-01-09", "2021-03-02", "2022-03-07", "2022-03-08", "2022-11-30"]
    loans = {
        "reader_id": [1, 1, 2, 2, 2, 3],
        "lent_on": days,
        "genre": ["crime", "poetry", "crime", "crime", "travel", "poetry"],
        "pages": [300, 80, 420, 360, 200, 40],
        "Fine (EUR)": [0.0, 1.5, 4.0, 0.0, 2.5, 2.0],
        "renewed": [True, False, True, True, False, False],
        "stars": [4.0, None, 5.0, 3.0, None, 2.0],
    }
    readers = {
        "reader_id": [1, 2, 3, 4],
        "name": ["North Club", "South Club", "Night School", "Day School"],
        "town": ["Ely", "Bath", "Ely", "Bath"],
    }
    return {"loans": pd.DataFrame(loans), "readers": pd.DataFrame(readers)}


def answer(*requests, frames=None, choose=None):
    """What the last request's cell prints. `choose` stands for the model."""
    frames, query = frames or library(), None
    for request in requests:
        draft = read_request(request, frames, query)
        form = form_of(draft)
        query = form.query(choose(form) if form.is_open else "")
        code = code_of(query, draft.family, frames)
    with redirect_stdout(io.StringIO()) as printed:
        exec(plot.before if (plot := last_plot(code)) else code, dict(frames))
    return " ".join(printed.getvalue().split())


def doubts_about(*requests, frames):
    """The last request's warning. None of them may need the model."""
    queries = []
    for request in requests:
        try:
            next(write_query(None, request, frames, frames, queries))
        except StopIteration as end:
            written = end.value
        queries.append(written.query)
    return written.warning


def first_choices(form):
    return "".join(next(iter(part)) for part in form.parts[: form._open()[-1] + 1])
