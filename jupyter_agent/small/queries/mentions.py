"""Where a request names a table, a column or a value."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...ranking import FILLERS, stem
from . import cues
from .query import MOST_GROUPS, Column
from .tables import Family
from .words import Word, Words, parts_of, singular

LONGEST_NAME = 14

#: A name is as good as whole without these.
_TRIMMINGS = {"number", "no", "num", "n", "is", "has", "name", "count", "amount", "flag", "df"}
_UNITS = {
    "km",
    "kg",
    "mm",
    "cm",
    "min",
    "mins",
    "kmh",
    "usd",
    "eur",
    "gbp",
    "yrs",
    "hrs",
    "pct",
    "g",
    "m",
}
_A_PERIOD = r"\b(?:which|what|per|each|by|single|best|worst|\w+est)\ (?:day|week|month|year)"
_CUES = (*cues.FUNCTIONS.values(), *cues.TESTS.values(), cues.COUNT, cues.SHARE, cues.SUPERLATIVE)
_CUE = re.compile("|".join([*_CUES, cues.DRAWING, cues.IDLE, cues.DISTINCT]), re.I | re.X)


@dataclass(kw_only=True)
class Mention:
    start: int
    end: int
    #: Those that it may mean. With `values`, each is the column of one of them.
    columns: list[Column] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    table: str = ""
    is_exact: bool = True
    #: A part of the query has been made from it.
    is_used: bool = False

    @property
    def measures(self) -> list[Column]:
        return [] if self.values else [column for column in self.columns if column.is_measure]


def find_mentions(words: Words, family: Family) -> list[Mention]:
    """In their order. Whole names are taken from `words`, the longest first."""
    names, values = _column_names(family.columns), _value_names(family.columns)
    tables = {key: name for name in family.tables for key in _spellings(name.split("_")[-1])}
    tables |= {key: name for name in family.tables for key in _spellings(name)}
    looked_up = {one.target for table in family.tables.values() for one in table.lookups}
    in_names = {singular(part) for column in family.columns for part in parts_of(column.label)}
    phrases = [found.span() for found in words.find_all(r"standard\ deviations?")]
    found = []
    for run in _runs(words.left()):
        start, end, keys = run[0].start, run[-1].end, _keys(run)
        columns = next((names[key] for key in keys if key in names), [])
        columns = columns or _cut_short(run, names)
        table = next((tables[key] for key in keys if key in tables), "")
        if table in looked_up and run[-1].text.endswith("ed"):
            table = ""  # What is "borrowed" is counted in loans, and not in borrowers.
        pairs = next((values[key] for key in keys if key in values), [])
        # "Which hotel" asks for a name, even where Hotel is a type too.
        is_label = len(run) == 1 and singular(run[0].text.lower()) in in_names
        is_label = is_label or bool(words.before(end, _A_PERIOD))
        pairs = [pair for pair in pairs if _may_mean(words, start, end, pair[1], is_label)]
        is_in_cue = len(run) == 1 and any(first <= start < last for first, last in phrases)
        if is_in_cue or not words.is_left(start, end) or not (columns or table or pairs):
            continue
        if pairs and keys[0] in values and not (table or keys[0] in names):
            columns = []  # "Approved" is a value, though its stem is Approval's.
        mention = Mention(start=start, end=end, columns=list(columns), table=table)
        if not (columns or table):
            mention.columns, mention.values = map(list, zip(*pairs, strict=True))
        words.take(start, end)
        found.append(mention)
    found = sorted([*found, *_partial(words, family.columns)], key=lambda mention: mention.start)
    return _without_glossed(words, _with_heads(words, found))


def _with_heads(words: Words, mentions: list[Mention]) -> list[Mention]:
    """The "nightly rate" is rate_per_night, though there is a column of nights."""
    kept: list[Mention] = []
    for mention in mentions:
        last = kept[-1] if kept and not words.text[kept[-1].end : mention.start].strip() else None
        if last and last.measures and not mention.is_exact:
            own = stem(words.text[last.start : last.end].lower())
            if both := [c for c in mention.measures if own in map(stem, parts_of(c.label))]:
                mention.start, mention.columns = kept.pop().start, both
        kept.append(mention)
    return kept


def _without_glossed(words: Words, mentions: list[Mention]) -> list[Mention]:
    """In "ticket class (Pclass)", the name in brackets says what the words before it mean."""
    kept: list[Mention] = []
    for mention in mentions:
        is_gloss = words.text[: mention.start].rstrip("\"'`").endswith("(") and mention.is_exact
        while is_gloss and kept and words.holds_only(kept[-1].end, mention.start, ""):
            if mention.values or kept[-1].values:
                break
            mention.start = kept.pop().start
        kept.append(mention)
    return kept


def _cut_short(run: Sequence[Word], names: Mapping[str, list[Column]]) -> list[Column]:
    """Such as lifeexp for "life expectancy"."""
    start, last = "".join(word.text for word in run[:-1]).lower(), run[-1].text.lower()
    keys = (start + last[:size] for size in range(3, len(last)) if start and not is_cue(last))
    return next((names[key] for key in keys if key in names), [])


def is_cue(word: str) -> bool:
    """Whether it says what to do, and not with which data."""
    return bool(_CUE.fullmatch(word))


def _runs(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    for size in range(LONGEST_NAME, 0, -1):
        yield from (words[i : i + size] for i in range(len(words) - size + 1))


def _keys(run: Sequence[Word]) -> list[str]:
    parts = [word.text.lower() for word in run]
    spelt = "".join(parts)
    if len(parts) == 1 and (is_cue(spelt) or spelt in FILLERS):
        return [f"={run[0].text}", *[spelt] * may_be_a_name(spelt)]
    if parts[0] in FILLERS or parts[-1] in FILLERS:
        return [spelt]
    stems = "~" + " ".join(stem(part) for part in parts if part not in FILLERS)
    return [
        spelt,
        singular(spelt),
        re.sub(r"(?<=z)zes$|(?<=...)s$", "", spelt),
        stems,
        *cues.SYNONYMS.get(singular(spelt), ()),
    ]


def _spellings(label: str) -> list[str]:
    whole, bare = parts_of(label), parts_of(re.sub(r"\(.*?\)", "", label))
    short = [part for part in bare if part not in _TRIMMINGS | FILLERS]
    # A "min" is minutes only where no "max" would fit, which its stem can't tell.
    shorter = [part for part in short if part not in _UNITS - {"min"}]
    keys = []
    for parts in filter(None, (whole, bare, short, shorter)):
        keys += ["".join(parts), "~" + " ".join(stem(p) for p in parts if p not in FILLERS)]
    return [*dict.fromkeys([*keys, f"={label.strip()}"])]


def _column_names(columns: Sequence[Column]) -> dict[str, list[Column]]:
    names = defaultdict[str, list[Column]](list)
    for column in columns:
        keys = dict.fromkeys([*_spellings(column.label), *_spellings(column.name)])
        negated = [f"{prefix}{key}" for prefix in ("un", "non") for key in keys]
        for key in [*keys, *(negated if column.holds == "flag" else ())]:
            names[key].append(column)
    names.pop("=name", None)
    # A whole name beats one that is the same only without its trimmings.
    return {
        key: [c for c in found if "".join(parts_of(c.label)) == key] or found
        for key, found in names.items()
    }


def _value_names(columns: Sequence[Column]) -> dict[str, list[tuple[Column, Any]]]:
    names = defaultdict[str, list[tuple[Column, Any]]](list)
    for column in (column for column in columns if column.holds == "category"):
        for value in (value for value in column.facts.values if isinstance(value, str)):
            keys = [re.sub(r"[\W_]+", "", value.lower()), f"={value}"]
            if column.facts.distinct <= MOST_GROUPS:
                keys.append("~" + " ".join(stem(p) for p in parts_of(value) if p not in FILLERS))
            for key in dict.fromkeys(keys):
                names[key].append((column, value))
    return names


def may_be_a_name(word: str) -> bool:
    """Though it ends like a superlative."""
    return word.endswith("est") and not re.fullmatch(cues.SURELY_SUPERLATIVE, word, re.X)


def _may_mean(words: Words, start: int, end: int, value: str, is_label: bool) -> bool:
    written = words.text[start:end]
    if (written.lower() in FILLERS or is_cue(written)) and not may_be_a_name(written.lower()):
        is_code = written.isupper() and written not in ("I", "A")
        is_name = len(written) > 1 and written.istitle() and words.before(start, r"\b(?-i:[a-z]+)")
        return written == value and bool(is_code or is_name or written in ("Yes", "No"))
    if written.lower() in cues.SYNONYMS or singular(written.lower()) in cues.SYNONYMS:
        return True
    if len(written) < 3 or is_label:
        return written == value and not written.isdecimal()
    return not written.isdecimal()


def _partial(words: Words, columns: Sequence[Column]) -> list[Mention]:
    """Words that are part of a name. Neighbours narrow each other down."""
    found: list[Mention] = []
    for word in words.left():
        text = word.text.lower()
        is_idle = is_cue(text) and text not in cues.COLUMN_WORDS and singular(text) != "rate"
        is_idle = is_idle or bool(
            words.after(word.start, r"(?:first|last|full)\ name|standard\ dev\w+")
        )
        if text in FILLERS | {"per"} or is_idle or (text[0].isdigit() and len(text) < 4):
            continue
        alike = [c for c in columns if any(_is_alike(text, part) for part in parts_of(c.label))]
        if singular(text) == "rate":  # Any other is a share.
            alike = [column for column in columns if "rate" in parts_of(column.label)]
        if not alike and len(text) > 2 and words.before(word.start, r"\d\+?"):  # As in "2-bed".
            start = singular(text)
            alike = [c for c in columns if c.is_measure and c.label.lower().startswith(start)]
        if usual := cues.COLUMN_WORDS.get(singular(text)):
            alike = [c for c in columns if {*usual} & {*parts_of(c.label)}] or alike
        alike = alike or [c for c in columns if c.holds == "flag" and is_opposite(text, c)]
        if not alike and text.startswith("un"):
            gaps = (column for column in columns if column.facts.has_gaps)
            alike = [column for column in gaps if text[2:] in parts_of(column.label)]
        holders = _values_with(word, columns)
        last = found[-1] if found and not words.text[found[-1].end : word.start].strip() else None
        both = [column for column in last.columns if column in alike] if last else []
        if last and both and not last.values:
            last.columns, last.end = both, word.end
        elif alike:
            found.append(Mention(start=word.start, end=word.end, columns=alike, is_exact=False))
        elif len(holders) == 1:
            words.take(word.start, word.end)
            column, value = holders[0]
            found.append(Mention(start=word.start, end=word.end, columns=[column], values=[value]))
    return found


def is_opposite(word: str, column: Column) -> bool:
    """Such as "failed" for a flag called passed, and "unpaid" for one called paid."""
    named = {stem(part) for part in parts_of(column.label)}
    others = [second for first, second in cues.OPPOSITES if stem(first) == stem(word)]
    others += re.findall(r"^(?:un|non)(\w+)", word)
    bare = "".join(parts_of(column.label))
    is_denied = any(stem(other) in named or other == bare for other in others)
    return is_denied and stem(word) not in named


def _is_alike(word: str, part: str) -> bool:
    short, long = sorted((stem(word), stem(part)), key=len)
    if short == long or word[0].isdigit():
        return short == long
    is_abbreviation = len(part) > 2 and word.startswith(part) and part not in FILLERS | _UNITS
    is_inside = len(short) > 3 and (long.startswith(short) or long.endswith(short))
    # Such as amt for "amount", and spend for "spent".
    has_no_vowels = re.fullmatch(r".[^aeiou\d]{2,3}", part) and part not in _UNITS
    has_its_ends = 3 < len(part) < len(word) - 3 and (word[:3], word[-1]) == (part[:3], part[-1])
    is_squeezed = (has_no_vowels or has_its_ends) and re.match(
        ".*".join(map(re.escape, part)), word
    )
    is_bent = len(word) == len(part) > 4 and word[:-1] == part[:-1]
    return bool(is_inside or is_abbreviation or is_squeezed or is_bent) and not is_cue(part)


def _values_with(word: Word, columns: Sequence[Column]) -> list[tuple[Column, Any]]:
    """Such as a surname alone, or "European" for Europe."""
    if not (word.start and word.text.istitle() and len(word.text) > 2):
        return []
    few = (c for c in columns if c.holds == "category" and c.facts.distinct <= MOST_GROUPS)
    stems = {word.text.lower().removesuffix(ending) for ending in ("n", "an", "ian")}
    return [
        (column, value)
        for column in few
        for value in column.facts.values
        if word.text in str(value).split() or str(value).lower() in stems
    ]
