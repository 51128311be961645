"""The words of a request that nothing has been made of, and the rows that they may mean."""

from ...ranking import FILLERS
from . import cues
from .draft import Draft
from .mentions import is_cue
from .query import Condition

#: A column with more values than this gets none of them guessed.
GUESSED_VALUES = 8


def unexplained(draft: Draft) -> list[str]:
    """The words that may name rows in a way of their own."""
    spans = [(m.start, m.end) for m in draft.mentions]
    left = (w for w in draft.words.left() if not any(a <= w.start < b for a, b in spans))
    return [w.text for w in left if w.text.lower() not in FILLERS and not is_cue(w.text)]


def _speaks_of_absence(draft: Draft) -> bool:
    words = draft.words
    tests = {c.test for options in draft.conditions.values() for c in options if c}
    if "missing" in tests or words.find(r"ignor\w+|skip\w*|exclud\w+|(?:leav|miss)\w+\ out"):
        return False
    # One that comes just before a name has been read, and ", not" only says what isn't wanted.
    starts = [mention.start for mention in draft.mentions if mention.is_used]
    cue = rf"(?<!,\ )(?:{cues.NEGATION})|{cues.MISSING}|still|yet|zero|free"
    return any(
        all(not 0 <= at - found.end() < 12 for at in starts) for found in words.find_all(cue)
    )


def guesses(draft: Draft, *, with_values: bool) -> list[Condition]:
    """What such words could stand for."""
    taken = {c.column for options in draft.conditions.values() for c in options if c}
    taken |= {key[0] for key in draft.keys if key[0] and len(key) == 1}
    words, found = draft.words, []
    is_absence = _speaks_of_absence(draft)
    for column in (column for column in draft.family.columns if column not in taken):
        facts = column.facts
        if (
            with_values
            and column.holds in ("flag", "category")
            and facts.distinct <= GUESSED_VALUES
        ):
            found += [Condition(column, "==", value) for value in facts.values]
        if is_absence and facts.has_gaps:
            found.append(Condition(column, "missing"))
        if column.is_measure and facts.low == 0 and is_absence:
            found.append(Condition(column, "==", 0))
        if column.is_measure and facts.low < 0 and words.find("below|under|negative|loss"):
            found.append(Condition(column, "<", 0))
        if column.is_measure and facts.low <= 0 and words.find("above|positive"):
            found.append(Condition(column, ">", 0))
    return found
