"""Questions that a page or the server answers over the control channel."""

from dataclasses import asdict

from ..agent import questions
from ..agent.events import QuestionAsked
from ..agent.questions import CHOICES, Answer
from .channel import Channel, EditLog


def ask_over(channel: Channel, log: EditLog, question: QuestionAsked) -> Answer | None:
    def show(shown: dict[str, object] | None) -> None:
        log.question = shown
        log.flush(even_if_empty=True)

    try:
        value = channel.ask(
            lambda _: show(asdict(question)), questions.PATIENCE_SECONDS, question.id
        )
    finally:
        show(None)
    if isinstance(value, dict) and value.get("choice") in CHOICES[question.kind]:
        return Answer(value["choice"], str(value.get("text") or ""))
    return None
