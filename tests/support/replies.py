"""The lines of a model's script."""

import json
import re
import threading
from dataclasses import dataclass, field

STREAM_FAULTS = ("reset", "stall", "early end", "garbage")


@dataclass
class Reply:
    text: str = ""
    #: Pairs of a tool's name and its arguments, as JSON text.
    calls: tuple = ()
    reasoning: str = ""
    cut_off: bool = False
    #: Of each piece of the text.
    logprob: float | None = None
    #: Input, cached and output tokens. Left out, they follow from the lengths.
    tokens: tuple | None = None
    #: The stream waits for this before it says that it is whole.
    hold: threading.Event | None = None
    #: One of STREAM_FAULTS, and the share of the stream that is sent before it.
    fault: str = ""
    fault_at: float = 0.5
    #: The reason for finishing, if it is not the usual one.
    finish: str = ""


@dataclass
class Raw:
    """A response that is sent as it is. A body that isn't text or bytes is sent as JSON."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def call(name, /, **arguments):
    return name, json.dumps(arguments)


def code(*sources, **more):
    return Reply(calls=tuple(call("python", code=source) for source in sources), **more)


def block(source):
    return f"```python\n{source}\n```"


def chart(data, kind, **arguments):
    return Reply(calls=(call("chart", data=data, kind=kind, **arguments),))


def edit_of_named_cell(source):
    """Proposes this for the cell that the request names, whose id a script can't know."""

    def reply(request):
        cell = re.findall(r"@cell:[\w-]+", json.dumps(request["messages"]))[-1]
        return Reply(calls=(call("edit_cell", cell=cell, source=source),))

    return reply


def error(status, message, code=None, **headers):
    body = {"error": {"message": message, "type": code, "param": None, "code": code}}
    return Raw(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


def pieces(text, size=7):
    return [text[start : start + size] for start in range(0, len(text), size)]


def calls(*pairs, **more):
    return Reply(calls=pairs, **more)


def plan(*steps, **more):
    """A step is its fields, or a description, which comes after the step before it."""
    fields = [
        {"id": str(n), "description": step, "depends_on": [str(n - 1)] * (n > 1)}
        if isinstance(step, str)
        else step
        for n, step in enumerate(steps, 1)
    ]
    return call("plan", steps=fields, **more)


def finished(step, result="", status="done"):
    return call("plan", steps=[{"id": str(step), "status": status, "result": result}])


def python(source):
    return call("python", code=source)
