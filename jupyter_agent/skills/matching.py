"""Which skill a request asks for, if any.

The ranker finds something for nearly any request, so its order decides only among the skills
that pass a stricter test. A miss costs little, as the model can still look for one.
"""

import re
from collections.abc import Mapping, Sequence

from ..ranking import MAX_QUERY_CHARACTERS, Hit, Index, terms
from .skill import Skill

#: The terms that may stand between two of a keyword's.
MAX_GAP = 2
#: Without keywords, a description must have so many of the request's terms, and such a share.
MIN_SHARED, MIN_SHARE = 3, 0.6

# To open report.md is not to ask for a report. The ending stays, as it may say which skill.
_FILE_NAME = re.compile(r"(?<![\w-])[\w-]+(?=\.(?:md|txt|csv|tsv|json|xlsx?|py|html|pdf|sql)\b)")


class Matcher:
    def __init__(self, skills: Mapping[str, Skill]) -> None:
        self._skills = skills
        self._index = Index(
            {n: " ".join([n, n, s.description, *s.keywords]) for n, s in skills.items()}
        )

    def best(self, request: str) -> Skill | None:
        request = _FILE_NAME.sub("", request[:MAX_QUERY_CHARACTERS])
        asked = terms(request)
        hits = self._index.search(request)
        named = (hit for hit in hits if _is_named(hit.key, request))
        convincing = (hit for hit in hits if self._convinces(hit, request, asked))
        found = next(named, None) or next(convincing, None)
        return self._skills[found.key] if found else None

    def _convinces(self, hit: Hit, request: str, asked: Sequence[str]) -> bool:
        if keywords := self._skills[hit.key].keywords:
            return any(_has_keyword(keyword, request, asked) for keyword in keywords)
        name = terms(hit.key)
        has_name = len(hit.terms) > 1 and _has_in_order(name, asked)
        return has_name or len(hit.terms) >= max(MIN_SHARED, MIN_SHARE * len(set(asked)))


def _is_named(name: str, request: str) -> bool:
    """A name of one word may be there by chance, unless a skill is spoken of."""
    if name.casefold() not in request.casefold():
        return False
    is_there = re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", request)
    return bool(is_there) and ("-" in name or "skill" in terms(request))


def _has_keyword(keyword: str, request: str, asked: Sequence[str]) -> bool:
    wanted, words = terms(keyword), re.findall(r"[\w.]+", keyword)
    if len(wanted) >= len(words) > 1 or not keyword.isascii():
        return _has_in_order(wanted, asked)
    # As written, because the stems of "t-test", "write up" or "seasonality" say too little.
    pattern = r"(?i)\b" + r"[^\w,.;]+".join(map(re.escape, words)) + r"(s|ing)?\b"
    return bool(words) and re.search(pattern, request) is not None


def _has_in_order(wanted: Sequence[str], asked: Sequence[str]) -> bool:
    places = {place for place, term in enumerate(asked) if wanted and term == wanted[0]}
    for term in wanted[1:]:
        near = {place + step for place in places for step in range(1, MAX_GAP + 2)}
        places = {place for place in near if place < len(asked) and asked[place] == term}
    return bool(places)
