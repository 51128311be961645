"""The view of a run that was started through the server's API: its events, and no notebook."""

from concurrent.futures import Future

from ..agent import events, questions
from ..agent.base import BaseAgent
from ..agent.questions import CHOICES, Answer
from ..agent.serial import to_json
from ..notebook.cells import cells_of
from ..notebook.metadata import Cell
from ..widgets.report import RunReport
from . import api_runs
from .views import View


class NoWriter:
    def hear(self, event: events.Event) -> None:
        """The cells go with the last event."""

    def commit(self, run: str, stale_answers: list[Cell]) -> None:
        """There is no earlier run to replace."""

    def close(self, ending: events.RunFinished, report: RunReport, spent: events.Usage) -> None:
        """There is no prompt to mark."""


class ApiView(View):
    def __init__(self, report: RunReport, worker: BaseAgent) -> None:
        super().__init__(report)
        assert api_runs.active
        self._run, self._worker = api_runs.active, worker
        self._run.on_stop, self._run.on_steer = worker.stop, worker._steer
        self._heard: list[events.Event] = []
        self._first_notices = list(report.notices)

    def hear(self, event: events.Event) -> None:
        self._heard.append(event)
        if isinstance(event, events.QuestionAsked):
            # Before it is sent, or a quick answer would find no question.
            self._run.questions[event.id] = CHOICES[event.kind], Future()
        elif isinstance(event, events.QuestionAnswered):
            self._run.settle(event.id, None)
        if not isinstance(event, events.RunFinished) and (sent := to_json(event)):
            self._run.send(sent)
        if isinstance(event, events.RunStarted):
            for text in self._first_notices:
                self.hear(events.Notice(text=text))
            if self._run.is_stopped:  # The worker wasn't running yet, and took no notice.
                self._worker.stop()

    def respond(self, question: events.QuestionAsked) -> Answer | None:
        try:
            return self._run.questions[question.id][1].result(questions.PATIENCE_SECONDS)
        except TimeoutError:
            return None

    def close(self, ending: events.RunFinished) -> None:
        for question in list(self._run.questions):  # A step's own thread may still be waiting.
            self._run.settle(question, None)
        result = {"cells": cells_of(self._heard), "warnings": self._report.warnings}
        self._run.end((to_json(ending) or {}) | result)
