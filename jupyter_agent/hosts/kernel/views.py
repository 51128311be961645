"""Showing a run's progress under the prompt, in the way that each host allows."""

import time
import uuid
from collections.abc import Callable
from dataclasses import asdict

from IPython.display import display, update_display

from ...agent import events, questions
from ...agent.cell_changes import CellDeleted, CellInserted, CellMoved, diff
from ...agent.cell_edits import Outputs, display_data
from ...agent.questions import CHOICES, Answer
from ...base.metadata import Output
from ...notebook.protocol import VIEW_MIME
from ..widgets.markup import final_bundle, live_parts
from ..widgets.report import RunReport
from .channel import Channel, EditLog

HEARTBEAT_SECONDS = 1.0


class View:
    """Only the summary, at the end: all that nbconvert and papermill can use."""

    def __init__(self, report: RunReport) -> None:
        self._report = report

    def handle(self, event: events.Event) -> None:
        """Called after the report has been updated."""

    def tick(self) -> None:
        """Called several times a second, on another thread."""

    def close(self, ending: events.RunFinished) -> None:
        display(self._final(), raw=True)

    def _final(self) -> dict[str, object]:
        report = self._report
        return final_bundle(
            report.summary, report.remarks, report.attempts, report.checklist, report.notebook_total
        )


class LineView(View):
    """Lines of text for a terminal."""

    def __init__(self, report: RunReport, write: Callable[[str], None], *, with_code: bool) -> None:
        super().__init__(report)
        self._write = write
        self._with_code = with_code
        self._progress = ""
        self._checklist: list[str] = []
        for notice in report.notices:
            write(notice)

    def handle(self, event: events.Event) -> None:
        match event:
            case events.PlanChanged() | events.SubAgentChanged():
                lines = [str(item) for item in self._report.checklist]
                for line in (line for line in lines if line not in self._checklist):
                    self._write(line)
                self._checklist = lines
            case events.Notice(is_warning=False):
                self._write(event.text)
            case events.Progress():
                tenths = "" if event.fraction is None else f" {int(event.fraction * 10) * 10}%"
                if self._progress != (line := event.text + tenths):
                    self._progress = line
                    self._write(line)
            case events.CellEdited():
                self._write_change("Changed a cell", diff(event.before, event.after))
            case CellInserted():
                self._write_change("Inserted a cell", diff("", event.cell["source"]))
            case CellDeleted():
                self._write_change("Deleted a cell", diff(event.cell["source"], ""))
            case CellMoved():
                self._write_change("Moved a cell", event.cell["source"])
            case events.StepStarted() if self._with_code:
                self._write(f"{self._report.activity}:\n    " + event.code.replace("\n", "\n    "))
            case events.StepFinished(status="refused") if event.error:
                self._write(event.error)
            case events.StepFinished() if event.error:
                self._write(f"{'Failed' if event.kept else 'Rolled back'}: {event.error}")

    def _write_change(self, what: str, text: str) -> None:
        self._write(f"{what}:\n    " + text.replace("\n", "\n    "))


class RunnerView(LineView):
    def __init__(self, report: RunReport, write: Callable[[str], None]) -> None:
        super().__init__(report, write, with_code=True)
        #: The files that the run made, which the runner's next kernel may write again.
        self.created: list[str] = []

    def handle(self, event: events.Event) -> None:
        super().handle(event)
        if isinstance(event, events.StepFinished):
            self.created += [effect.target for effect in event.effects if effect.kind == "create"]


class TerminalView(LineView):
    def close(self, ending: events.RunFinished) -> None:
        """The notices have been shown already."""
        display(final_bundle(self._report.summary), raw=True)


class HtmlView(View):
    """A display that is updated. With no widget, it can't reopen as "model not found"."""

    def __init__(self, report: RunReport) -> None:
        super().__init__(report)
        self._id = uuid.uuid4().hex
        self._shown = self._live()
        display(self._shown, raw=True, display_id=self._id)

    def tick(self) -> None:
        if self._shown != (live := self._live()):
            self._shown = live
            self._update(live)

    def close(self, ending: events.RunFinished) -> None:
        self._update(self._final())

    def _live(self) -> dict[str, object]:
        html = "".join(live_parts(self._report, with_code=True))
        return {"text/html": html, "text/plain": "The agent is working."}

    def _update(self, bundle: dict[str, object]) -> None:
        update_display(bundle, raw=True, display_id=self._id)


class WidgetView(View):
    """A widget. Our extension adds the buttons, as a widget's click waits behind a busy kernel.

    A page that loads in mid-run can't fetch widgets from the busy kernel, so the log carries
    the same HTML, less often.
    """

    def __init__(self, report: RunReport, channel: Channel, log: EditLog, prompt_id: str) -> None:
        import ipywidgets

        super().__init__(report)
        self._channel = channel
        self._log = log
        self._prompt_id = prompt_id
        layout = ipywidgets.Layout(margin="0", width="100%")
        parts = live_parts(report, with_code=False)
        self._parts = [ipywidgets.HTML(part, layout=layout) for part in parts]
        self._box = ipywidgets.VBox(self._parts, layout=layout)
        self._last_beat = 0.0
        unfinished = "This run had not ended when the notebook was saved."
        bundle: dict[str, object] = {
            VIEW_MIME: {"log": log.id, "model_id": self._box.model_id},
            "text/plain": unfinished,
        }
        self._relay(display_data(bundle))
        self.tick()
        display(bundle, raw=True, display_id=log.id)

    def handle(self, event: events.Event) -> None:
        if isinstance(event, events.ModelCalled):
            self._log.add_text("start", "")
        elif isinstance(event, events.TextDelta):
            self._log.add_text("reasoning" if event.reasoning else "text", event.text)

    def tick(self) -> None:
        report = self._report
        shown = self._log.status or {}
        status: dict[str, object] = {"prompt": self._prompt_id, "activity": report.activity}
        status |= {"fraction": report.fraction, "remarks": list(report.steering)}
        status["checklist"] = [asdict(item) for item in report.checklist]
        is_news = any(shown.get(key) != value for key, value in status.items())
        summary = report.summary
        self._log.status = status | {"figures": summary.brief, "seconds": summary.seconds}
        parts = live_parts(self._report, with_code=False)
        for widget, html in zip(self._parts, parts, strict=True):
            widget.value = html
        self._log.html = "".join(parts)
        beat = is_news or time.monotonic() - self._last_beat > HEARTBEAT_SECONDS
        if beat:
            self._last_beat = time.monotonic()
        self._log.flush(even_if_empty=beat)

    def respond(self, question: events.QuestionAsked) -> Answer | None:
        def show(shown: dict[str, object] | None) -> None:
            self._log.question = shown
            self._log.flush(even_if_empty=True)

        try:
            value = self._channel.ask(
                lambda _: show(asdict(question)), questions.PATIENCE_SECONDS, question.id
            )
        finally:
            show(None)
        if isinstance(value, dict) and value.get("choice") in CHOICES[question.kind]:
            return Answer(value["choice"], str(value.get("text") or ""))
        return None

    def close(self, ending: events.RunFinished) -> None:
        if question := self._log.question:  # A step's own thread is still waiting.
            self._channel.withdraw(question["id"])
        final = self._final()
        update_display(final, raw=True, display_id=self._log.id)
        error = {"ename": "AgentError", "evalue": ending.error, "traceback": [ending.error]}
        errors = [] if ending.answered else [{"output_type": "error", **error}]
        self._relay(display_data(final), *errors)
        for widget in (self._box, *self._parts, *(p.style for p in self._parts), self._box.layout):
            widget.close()

    def _relay(self, *outputs: Output) -> None:
        self._log.add(
            Outputs(
                op="outputs", id=self._prompt_id, outputs=[*outputs], replace=True, relayed=True
            )
        )
