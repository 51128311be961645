"""The one lexical ranker: BM25 over word stems. It serves tools, notes, skills, routing, memory."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import log

MAX_QUERY_CHARACTERS = 4000

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.5
# A stemmer keeps "deliver" and "delivery" apart. Their first letters don't.
_START_LETTERS, _START_WEIGHT = 5, 0.4
# Scripts without spaces have no words to split at, so each pair of characters counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W_{_UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
FILLERS = frozenset(
    """a about all also an and any are as at be been by can could did do does each for from get
    give had has have how i if in into is it its just let me my of on one or our out please s
    should show so some t tell than that the their them then there these they this those to up
    us use was we were what when where which who will with would you your""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Hit:
    key: str
    score: float
    #: The query's terms that the text has.
    terms: frozenset[str]


def terms(text: str) -> list[str]:
    """The stems of the text's words, with `snake_case` and `camelCase` names taken apart."""
    found = []
    for word in _WORD.findall(_HUMP.sub(" ", text).casefold()):
        if re.match(f"[{_UNSPACED}]", word):
            found += [word[start : start + 2] for start in range(max(len(word) - 1, 1))]
        elif word not in FILLERS:
            found.append(stem(word))
    return found


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    import snowballstemmer

    # A stemmer has state, so threads can't share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))


class Index:
    """Texts by key. To give a part of a text more weight, repeat it."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        found = {key: terms(text) for key, text in texts.items()}
        self._stems = _weights(found)
        self._starts = _weights({key: _starts_of(stems) for key, stems in found.items()})

    def search(self, query: str, *, loosely: bool = False) -> list[Hit]:
        """The texts that share a term with the query, or `loosely` a term's start, best first."""
        scores: dict[str, float] = defaultdict(float)
        shared: dict[str, set[str]] = defaultdict(set)
        asked = list(dict.fromkeys(terms(query[:MAX_QUERY_CHARACTERS]))) if self._stems else []
        for term in asked:
            for key, weight in self._stems.get(term, {}).items():
                scores[key] += weight
                shared[key].add(term)
        for start in dict.fromkeys(_starts_of(asked)) if loosely else ():
            for key, weight in self._starts.get(start, {}).items():
                scores[key] += _START_WEIGHT * weight
        hits = (Hit(key, score, frozenset(shared[key])) for key, score in scores.items())
        return sorted(hits, key=lambda hit: -hit.score)


def _starts_of(stems: list[str]) -> list[str]:
    return [stem[:_START_LETTERS] for stem in stems]


def _weights(texts: Mapping[str, list[str]]) -> dict[str, dict[str, float]]:
    """What each term adds to the score of each text that has it."""
    mean_length = sum(map(len, texts.values())) / max(len(texts), 1) or 1
    text_counts = Counter(term for found in texts.values() for term in set(found))
    weights: dict[str, dict[str, float]] = defaultdict(dict)
    for key, found in texts.items():
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(found) / mean_length)
        for term, times in Counter(found).items():
            rarity = log(1 + (len(texts) - text_counts[term] + 0.5) / (text_counts[term] + 0.5))
            weights[term][key] = rarity * times * (_SATURATION + 1) / (times + damping)
    return weights
