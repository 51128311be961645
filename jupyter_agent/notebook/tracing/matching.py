"""Matching an answer's claims with the evidence."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from .agreement import agrees
from .claims import Claim, Reading, find_claims, find_numbers, readings_of
from .evidence import Computed, Evidence, OutputNumber
from .literals import Names, read_literals
from .markdown import NOTE, Atom, linked, marked, read_prose, unmarked, with_emphasis
from .staleness import no_longer_shown

# Of the equal numbers in one output, only this many are checked.
MAX_JUDGED = 50

_RANKING = re.compile(r"\b(?:top|bottom|first|last|most|least|best|worst|\w{3,}est|show\w*)\b")
_THRESHOLD = re.compile(r"(?:[<>≤≥=]|\b(?:than|over|under|above|below|least|most|top))[ *]*$")
_QUARTILE = re.compile(r"under|below|above|between|within|than|middle|or less|or more|tile\b")
_ALL_OF = re.compile(
    r"\b(?:all|the|these|those|across|from|among|are|has|have|into|alle|die|les)[ *]+$"
)


@dataclass(frozen=True)
class Finding:
    text: str
    span: tuple[int, int]
    cell: str | None
    """None if untraced, and empty if traced to a result that has no cell."""
    proof: dict[str, Any] = field(default_factory=dict)
    """What `staleness` looks for."""


@dataclass(frozen=True)
class Trace:
    answer: str
    claims: list[Finding]
    atoms: list[Atom]

    @property
    def untraced(self) -> list[str]:
        return list(dict.fromkeys(claim.text for claim in self.claims if claim.cell is None))

    def markdown(self) -> str:
        def rewrite(place: Atom, cell: str | None) -> str:
            if cell is None:
                return marked(self.answer, place.start, place.end)
            if cell and place.linkable:
                return linked(self.answer, place.start, place.end, cell)
            return self.answer[place.start : place.end]

        return self._rewritten(rewrite)

    def text(self) -> str:
        def rewrite(place: Atom, cell: str | None) -> str:
            number = self.answer[place.start : place.end]
            return f"{number} {NOTE}" if cell is None else number

        return self._rewritten(rewrite)

    def stored(self) -> list[dict[str, Any]]:
        entries = [{"text": c.text, "cell": c.cell, **c.proof} for c in self.claims if c.cell]
        return list({repr(entry): entry for entry in entries}.values())

    def described(self) -> list[dict[str, Any]]:
        """The claims that came from a variable, and not from a cell."""
        entries = [{"text": c.text, **c.proof} for c in self.claims if "variable" in c.proof]
        return list({repr(entry): entry for entry in entries}.values())

    def _rewritten(self, rewrite: Callable[[Atom, str | None], str]) -> str:
        pieces, done = [], 0
        for place, claims in groupby(self.claims, self._place):
            cells = [claim.cell for claim in claims]
            cell = None if None in cells else cells[0]
            place = replace(place, start=max(place.start, done))  # Two can share a star.
            pieces += [self.answer[done : place.start], rewrite(place, cell)]
            done = place.end
        return "".join(pieces) + self.answer[done:]

    def _place(self, claim: Finding) -> Atom:
        around = (atom for atom in self.atoms if atom.start <= claim.span[0] < atom.end)
        return next(around, Atom(*with_emphasis(self.answer, *claim.span), linkable=True))


def trace(answer: str, prompt: str, evidence: Sequence[Evidence]) -> Trace:
    """A number goes to the first evidence that shows it."""
    # A model that has seen our links may write some of its own.
    answer = unmarked(answer)
    prose, atoms = read_prose(answer)
    names: Names = {}
    steps = [Computed(item, read_literals(item.source, names)) for item in evidence]
    asked = {key for number in find_numbers(prompt) for key in _identities(number)}
    claims = (claim for claim in find_claims(prose) if asked.isdisjoint(_identities(claim)))
    findings = (_find(claim, steps) for claim in claims)
    return Trace(answer, [finding for finding in findings if finding], atoms)


def _identities(claim: Claim) -> Sequence[object]:
    if claim.date_forms:
        return claim.date_forms
    power = claim.scale - 2 if claim.percent else claim.scale
    return [value.scaleb(power) for value in claim.values]


def _find(claim: Claim, steps: list[Computed]) -> Finding | None:
    """None for a number that only repeats what the code was given."""
    given = any(_is_given(claim, step) for step in steps)
    if given and _THRESHOLD.search(claim.before):
        return None
    # Many values round to a short number, so an equal one anywhere is the likelier source.
    short = all(len(value.as_tuple().digits) < 3 for value in claim.values)
    best: tuple[tuple[bool, bool], Computed, dict[str, Any]] | None = None
    for step, exact, proof in _matches(claim, steps):
        rank = (exact or not short, bool(step.evidence.cell))
        if (exact or not given) and (not best or rank > best[0]):
            best = rank, step, proof
            if all(rank):
                break
    if best:
        _, step, proof = best
        origin = {"variable": step.evidence.variable, "reference": step.evidence.reference}
        proof = _checkable(step, proof) | {key: text for key, text in origin.items() if text}
        return Finding(claim.text, claim.span, step.evidence.cell, proof)
    if given or any(_counts_rows(claim, step) for step in steps):
        return None
    return Finding(claim.text, claim.span, None)


def _matches(
    claim: Claim, steps: list[Computed]
) -> Iterator[tuple[Computed, bool, dict[str, Any]]]:
    readings = readings_of(claim)
    for step in steps:
        for form in claim.date_forms:
            if form in step.text:
                yield step, True, {"shown": form}
        if claim.date_forms and not (readings and step.mentions("hour")):
            continue
        for reading in readings:
            found = step.between(reading.low, reading.high)
            if not found or (reading.needs and not step.mentions(reading.needs)):
                continue
            source, count = step.evidence.source, len(step.numbers)
            agreeing = [
                one for one in found[:MAX_JUDGED] if agrees(claim, reading, one, source, count)
            ]
            exact = [one for one in agreeing if math.isclose(one.value, reading.value)]
            for shown in (exact or agreeing)[:1]:
                yield step, bool(exact), _proof(reading, shown)


def _proof(reading: Reading, shown: OutputNumber) -> dict[str, Any]:
    if shown.known_unit:
        return {"shown": shown.output.text[shown.start : shown.end]}
    return {"low": reading.low, "high": reading.high, **shown.place}


def _checkable(step: Computed, proof: dict[str, Any]) -> dict[str, Any]:
    """`staleness` reads every number of the outputs, evidence or not, so allow for the others."""
    entry = proof | {"text": "", "cell": ""}
    if "shown" in proof or not no_longer_shown([entry], "", step.evidence.text):
        return proof
    bounds = {"low": proof["low"], "high": proof["high"]}
    computed = step.between(**bounds)
    read = sum(proof["low"] <= number <= proof["high"] for number in step.all_numbers)
    if not read:
        shown = f"{computed[0].value:.15g}"
        return {"shown": shown} if shown in step.evidence.text else {}
    return bounds | ({"ignore": read - len(computed)} if read > len(computed) else {})


def _is_given(claim: Claim, step: Computed) -> bool:
    if claim.date_forms:
        printed = [text for text in step.literals.shown if isinstance(text, str)]
        written = (s for s in claim.date_forms if s in step.evidence.source)
        return any(step.evidence.source.count(s) > "".join(printed).count(s) for s in written)
    known = step.literals.parameters
    sentence = claim.before + claim.after
    if _RANKING.search(sentence):
        known = known | step.literals.cuts
    if claim.percent and _QUARTILE.search(sentence) and step.mentions(r"describe\("):
        known = known | {0.25, 0.5, 0.75}
    for value in claim.values:
        number = float(value.scaleb(claim.scale)) * (-1 if claim.sign == "-" else 1)
        forms = [number]
        if claim.percent:
            share = round(number / 100, 9)
            forms = [share, number] if _THRESHOLD.search(claim.before) else [share]
        if claim.percent and re.search(r"train|top", sentence):
            forms.append(round(1 - number / 100, 9))
        if re.match(r"/\d\d\b", claim.after) or re.search(r"\b\d\d/$", claim.before):
            forms += [round(number / 100, 9), round(1 - number / 100, 9)]  # An 80/20 split.
        if not known.isdisjoint(forms):
            return True
    return False


def _counts_rows(claim: Claim, step: Computed) -> bool:
    """As in "all 4 regions", above a table of four rows."""
    if not (claim.text.isdigit() and _ALL_OF.search(claim.before)):
        return False
    return int(claim.text) > 1 and int(claim.text) in step.table_lengths
