"""From what a system did with a question to right or wrong."""

import re
from dataclasses import dataclass, field

from .labels import Number, Numbers, numbers_in
from .questions import Question

MAX_CHARACTERS = 600
# An answer may give figures around its result, but not so many that one is right by chance.
SPARE_NUMBERS, NUMBERS_PER_LABEL = 12, 3
TOO_LONG, TOO_MANY = "too long", "too many numbers"


@dataclass(kw_only=True)
class Outcome:
    """It is kept unscored, so that fixed rules apply to old runs too."""

    answer: str = ""
    #: Why there is no answer, or whatever told the user to doubt this one.
    warnings: list[str] = field(default_factory=list)
    #: The fields of the `--returns` class.
    fields: dict[str, object] = field(default_factory=dict)
    seconds: float = 0.0
    model_seconds: float = 0.0
    calls: int = 0
    calls_without_usage: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    #: Digests of the question, and of the system's code.
    question: str = ""
    code: str = ""


def fault(question: Question, outcome: Outcome) -> str:
    """Why the answer is wrong, or "" if it is right."""
    if question.fields:
        return _official_fault(question, outcome)
    answer = outcome.answer.strip()
    if not answer:
        return "no answer"
    if len(answer) > MAX_CHARACTERS:
        return TOO_LONG
    labels = [label for group in question.labels.values() for label in group]
    wanted = sum(len(x.values) if isinstance(x, Numbers) else isinstance(x, Number) for x in labels)
    if len({n.value for n in numbers_in(answer)}) > SPARE_NUMBERS + NUMBERS_PER_LABEL * wanted:
        return TOO_MANY
    missing = [
        str(label)
        for name, labels in question.labels.items()
        for label in labels
        if not label.is_in(_said_of(name, answer))
    ]
    return f"lacks {', '.join(missing)}" if missing else ""


def is_warned(outcome: Outcome) -> bool:
    return bool(outcome.warnings) or not (outcome.answer.strip() or outcome.fields)


def _said_of(name: str, answer: str) -> str:
    """An answer that says `@name[value]` is held to that."""
    return [answer, *re.findall(rf"@{re.escape(name)}\[([^\]]*)\]", answer)][-1]


def _official_fault(question: Question, outcome: Outcome) -> str:
    if not outcome.fields:
        return "no answer"
    wrong = [
        f"{name} is {outcome.fields.get(name)}, not {label}"
        for name, label in question.fields.items()
        if not _equals(str(outcome.fields.get(name, "")), label)
    ]
    return "; ".join(wrong)


def _equals(given: str, label: str) -> bool:
    try:
        return given == label or abs(float(given) - float(label)) < 1e-6
    except ValueError:
        return False
