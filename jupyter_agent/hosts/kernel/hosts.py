"""Putting together the writer, the view and the way to ask the user that a host allows."""

import sys
import threading
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass, field

from IPython.display import display

from ...agent.events import Event, RunFinished, Usage
from ...agent.plan import plan_from_json
from ...agent.questions import Respondent
from ...base.metadata import Cell, own_marker
from ..widgets.markup import final_bundle
from ..widgets.report import RunReport, checklist
from ..widgets.summary import Summary, from_json
from .api_runs import ApiView
from .channel import Channel
from .origin import Origin
from .questions import TypedAnswers
from .replacing import Layout
from .views import HtmlView, RunnerView, TerminalView, View, WidgetView
from .writers import CellWriter, InlineWriter, Writer

TICK_SECONDS = 0.1


@dataclass
class Host:
    report: RunReport
    writer: Writer
    view: View
    respondent: Respondent | None
    on_closed: Callable[[RunFinished], None] = lambda ending: None
    _closed: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        # The context holds the request that the thread's messages belong to.
        self._ticker = threading.Thread(target=copy_context().run, args=(self._tick,), daemon=True)
        self._ticker.start()

    def handle(self, event: Event) -> None:
        self.report.handle(event)
        self.writer.handle(event)
        self.view.handle(event)

    def close(self, ending: RunFinished, spent: Usage) -> None:
        self._closed.set()
        self._ticker.join()
        self.writer.close(ending, self.report, spent)
        self.view.close(ending)
        self.on_closed(ending)

    def _tick(self) -> None:
        while not self._closed.wait(TICK_SECONDS):
            self.view.tick()


def open_host(
    origin: Origin,
    cells: list[Cell],
    layout: Layout,
    channel: Channel,
    report: RunReport,
    stop: Callable[[], None],
    steer: Callable[[str], bool],
    on_removed: Callable[[str, str], None],
) -> Host:
    typed = (
        TypedAnswers(in_terminal=origin.host == "terminal").respond if origin.can_input else None
    )
    if origin.host == "api":
        stream = ApiView(report, stop, steer)
        return Host(report, Writer(), stream, stream.respond)
    if origin.host == "batch":
        return Host(report, InlineWriter(), View(report), typed)
    if origin.host == "terminal":
        stderr = sys.stderr  # Not the stand-in that a running step has.
        lines = TerminalView(report, lambda line: print(line, file=stderr), with_code=False)
        return Host(report, InlineWriter(), lines, typed)
    if origin.host == "front end":
        inline = InlineWriter(origin.cell["source"].strip(), origin.rewrite)
        return Host(report, inline, HtmlView(report), typed)

    log = channel.open_log(origin.notebook)
    log.on_stop, log.on_steer = stop, steer
    writer = CellWriter(log, origin.cell, cells, layout, on_removed)
    if origin.host == "extension":
        widget = WidgetView(report, channel, log, origin.cell["id"])
        return Host(report, writer, widget, widget.respond, lambda ending: log.close())

    if origin.host == "mcp":
        return Host(report, writer, View(report), None, lambda ending: log.close())

    send = channel.sender()

    def hand_over(ending: RunFinished) -> None:
        log.close()
        log.delivered = True  # Nothing lies between us and the runner that could drop a message.
        for line in (*report.warnings, f"{report.summary.heading} · {report.summary.figures}"):
            send({"kind": "line", "text": line})
        send({"kind": "answer", "text": ending.marked_answer, "created": view.created})

    view = RunnerView(report, lambda line: send({"kind": "line", "text": line}))
    return Host(report, writer, view, None, hand_over)


def show_again(prompt: Cell, hint: str = "To ask anew, edit the request or add --again.") -> None:
    summary = from_json(Summary, own_marker(prompt).get("summary"))
    items = checklist(plan_from_json(own_marker(prompt).get("plan")), ())
    stored = own_marker(prompt).get("notices")
    notices = list(map(str, stored)) if isinstance(stored, list) else []
    display(final_bundle(summary, [*notices, hint], items=items), raw=True)
