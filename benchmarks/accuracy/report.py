"""Totals of a run, and what differs between two. Of held-out questions, only totals are told."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import comb, sqrt
from statistics import mean, median

from .questions import HELD_OUT, OFFICIAL, Question
from .runs import Run
from .scoring import TOO_LONG, TOO_MANY, Outcome, fault, is_warned

Z = 1.959964


def wilson(hits: int, tries: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    middle, spread = hits + Z**2 / 2, Z * sqrt(hits * (tries - hits) / tries + Z**2 / 4)
    return max((middle - spread) / (tries + Z**2), 0), min((middle + spread) / (tries + Z**2), 1)


def sign_test(gained: int, lost: int) -> float:
    """The chance of so uneven a split, if neither run is the better."""
    tail = sum(comb(gained + lost, number) for number in range(min(gained, lost) + 1))
    return min(2 * tail / 2 ** (gained + lost), 1)


def share(hits: Sequence[bool]) -> str:
    if not hits:
        return "0 of 0"
    low, high = wilson(sum(hits), len(hits))
    return f"{sum(hits)} of {len(hits)}, {mean(hits):.0%} ({low:.0%} to {high:.0%})"


def verdict(question: Question, outcome: Outcome) -> str:
    why = fault(question, outcome)
    said = f"wrong{', warned' * is_warned(outcome)}: {why[:100]}" if why else "right"
    return f"{question.id:<12} {question.level:<10} {outcome.seconds:5.1f} s  {said}"


def totals(run: Run, questions: Sequence[Question], *, each: bool = False) -> Iterator[str]:
    """The questions are of one split."""
    split = questions[0].split
    done = [(q, outcome) for q in questions if (outcome := run.outcome(q))]
    yield f"\n{run.label}, {split}: {len(done)} of {len(questions)} asked"
    if not done:
        return
    if each and split != HELD_OUT:
        yield from (f"  {verdict(*pair)}" for pair in done)
    outcomes, faults = [outcome for _, outcome in done], [fault(*pair) for pair in done]
    judged = [(q.level, not why, is_warned(o)) for (q, o), why in zip(done, faults, strict=True)]
    rows = {"Right": share([right for _, right, _ in judged])}
    for level in sorted({level for level, _, _ in judged}) if split != HELD_OUT else ():
        rows[f"  {level}"] = share([right for its, right, _ in judged if its == level])
    rows["Wrong with no warning"] = share([not (right or warned) for _, right, warned in judged])
    rows["Warned, of the right"] = share([warned for _, right, warned in judged if right])
    if split == OFFICIAL:
        in_text = [(q.level, not fault(replace(q, fields={}), outcome)) for q, outcome in done]
        rows["Right by its text"] = share([right for _, right in in_text])
        for level in sorted({level for level, _ in in_text}):
            rows[f"  {level}, by its text"] = share([ok for its, ok in in_text if its == level])
    else:
        rows["Too long; too many numbers"] = f"{faults.count(TOO_LONG)}; {faults.count(TOO_MANY)}"
    rows |= _costs(outcomes)
    if (versions := len({outcome.code for outcome in outcomes})) > 1:
        rows["Caution"] = f"these answers come from {versions} versions of the code"
    yield from (f"  {name:<28}{value}" for name, value in rows.items())


def _costs(outcomes: Sequence[Outcome]) -> dict[str, str]:
    def average(name: str) -> float:
        return mean(getattr(outcome, name) for outcome in outcomes)

    middle = median(outcome.seconds for outcome in outcomes)
    unknown = sum(outcome.calls_without_usage for outcome in outcomes)
    tokens = f"{average('input_tokens'):,.0f} in, {average('output_tokens'):,.0f} out"
    return {
        "Tokens a question": tokens + f"; calls with no count: {unknown}" * bool(unknown),
        "Model calls a question": f"{average('calls'):.2f}",
        "Seconds a question": f"{average('seconds'):.1f}, median {middle:.1f}",
        "Of those, in the model": f"{average('model_seconds') / (average('seconds') or 1):.0%}",
    }


def comparison(old: Run, new: Run, questions: Sequence[Question]) -> Iterator[str]:
    """On those questions of one split that both have been asked."""
    if not (both := [q for q in questions if old.outcome(q) and new.outcome(q)]):
        yield f"\n{old.label} and {new.label} share no question of {questions[0].split}."
        return
    yield from totals(old, both)
    yield from totals(new, both)
    right = {q.id: [not fault(q, run.outcome(q)) for run in (old, new)] for q in both}
    gained = [q for q in both if right[q.id] == [False, True]]
    lost = [q for q in both if right[q.id] == [True, False]]
    chance = sign_test(len(gained), len(lost))
    yield f"\n{new.label} gained {len(gained)} and lost {len(lost)} (sign test, p = {chance:.2f})"
    for question in (*gained, *lost) if both[0].split != HELD_OUT else ():
        yield f"  {verdict(question, new.outcome(question))}"
