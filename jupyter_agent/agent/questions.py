"""Putting a question to the user in the middle of a run."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace

from .events import Event, QuestionAnswered, QuestionAsked
from .interrupts import Interrupts

PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Answer:
    """`text` is the edited code, the reason for a refusal, or the reply to an open question."""

    choice: str
    text: str = ""


#: Returns None when no answer came.
Respondent = Callable[[QuestionAsked], Answer | None]

#: The choices that each kind of question has. The first agrees, and the last declines.
CHOICES = {
    "approval": ("once", "kernel", "edit", "refuse"),
    "diff": ("accept", "reject"),
    "confirm": ("yes", "no"),
    "plan": ("accept", "edit", "reject"),
    "open": ("reply", "skip"),
}


def by_yes_or_no(confirm: Callable[[str], bool]) -> Respondent:
    def respond(question: QuestionAsked) -> Answer | None:
        if question.kind == "open":
            return None
        agreed = confirm("\n".join(filter(None, [question.code, question.text])))
        return Answer(CHOICES[question.kind][0 if agreed else -1])

    return respond


@dataclass
class Dialogue:
    respondent: Respondent | None
    emit: Callable[[Event], None]
    interrupts: Interrupts

    def ask(self, question: QuestionAsked) -> Answer | None:
        """None if there is nobody to ask, or no answer in time. The step's clock stands still."""
        if self.respondent is None:
            return None
        question, answer = replace(question, id=uuid.uuid4().hex), None
        with self.interrupts.paused():
            self.emit(question)
            try:
                answer = self._wait(self.respondent, question)
            finally:
                answered = QuestionAnswered(id=question.id, choice=answer.choice if answer else "")
                if answer and answer.choice == "reply":
                    answered = replace(answered, question=question.text, reply=answer.text.strip())
                self.emit(answered)
        return answer

    def confirm(self, text: str) -> bool:
        return self.ask(QuestionAsked(kind="confirm", text=text)) == Answer("yes")

    def _wait(self, respondent: Respondent, question: QuestionAsked) -> Answer | None:
        interrupts = self.interrupts
        if not interrupts.is_own_thread():
            return respondent(question)  # An interrupt would reach the run's thread instead.
        try:
            with interrupts.limited(PATIENCE_SECONDS), interrupts.allowed():
                return respondent(question)
        except KeyboardInterrupt:
            if interrupts.stopped or not interrupts.timed_out:
                raise
            return None
        finally:
            interrupts.timed_out = False
