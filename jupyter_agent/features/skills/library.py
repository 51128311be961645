"""Every skill there is, and which of them a request asks for.

A file is read again only once it has changed. The ranker finds something for nearly any request,
so its order decides only among the skills that pass a stricter test. A miss costs little, as the
model can still look for a skill.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from ...base import project
from ...base.errors import UsageError
from ...base.front_matter import BrokenFileError
from ...base.ranking import MAX_QUERY_CHARACTERS, Hit, Index, terms
from ...base.settings import Settings
from .skill import FILES, Skill, is_passed_over, read_skill
from .steps import FILE as STEPS_FILE

#: The terms that may stand between two of a keyword's.
MAX_GAP = 2
#: Without keywords, a description must have so many of the request's terms, and such a share.
MIN_SHARED, MIN_SHARE = 3, 0.6

# To open report.md is not to ask for a report. The ending stays, as it may say which skill.
_FILE_NAME = re.compile(r"(?<![\w-])[\w-]+(?=\.(?:md|txt|csv|tsv|json|xlsx?|py|html|pdf|sql)\b)")

SHIPPED = Path(__file__).with_name("shipped")
# Collections keep their skills in folders by topic.
MAX_DEPTH = 3

_Stamp = tuple[tuple[int, int, int], ...]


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


@dataclass(frozen=True)
class Shelf:
    skills: Mapping[str, Skill]
    #: What the user should know of the files that were not loaded.
    faults: tuple[str, ...]
    #: The fault of each folder that would have won its name.
    broken: Mapping[str, str]

    @cached_property
    def offered(self) -> dict[str, Skill]:
        """Those that the ranker or the model may pick."""
        return {name: skill for name, skill in self.skills.items() if not skill.is_manual}

    @cached_property
    def scratch(self) -> set[str]:
        return {name for s in self.skills.values() if s.steps for name in s.steps.scratch}

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.offered)

    def named(self, name: str) -> Skill:
        if name in self.broken:
            raise UsageError(self.broken[name])
        if name in self.skills:
            return self.skills[name]
        near = get_close_matches(name, self.skills, n=1, cutoff=0.5)
        advice = f"Did you mean {near[0]}? " if near else ""
        lines = [f"There is no skill {name!r}. {advice}%agent skills lists them.", *self.faults]
        raise UsageError("\n".join(lines))


class Library:
    def __init__(self) -> None:
        self._read: dict[Path, tuple[_Stamp, Skill | str]] = {}
        self._shelf = Shelf({}, (), {})

    def shelf(self, settings: Settings) -> Shelf:
        """Of two with one name, the one in the later folder wins."""
        # Other agents read this folder too.
        shared = Path(os.path.expanduser("~"), project.FOLDER, "skills")
        try:
            folders = [SHIPPED, shared, *project.folders("skills", settings)]
            is_at_home = project.project_root() == shared.parents[1].resolve()
            untrusted = "" if is_at_home else project.untrusted_notice("skills", settings)
        except FileNotFoundError:  # The working folder was deleted, so there is no project.
            folders, untrusted = [SHIPPED, shared, project.user_folder() / "skills"], ""
        stamps = dict(found for folder in folders for found in _skills_in(str(folder), MAX_DEPTH))
        self._read = {Path(path): self._load(Path(path), stamp) for path, stamp in stamps.items()}
        skills: dict[str, Skill] = {}
        broken, faults = {}, []
        for path, (_, found) in self._read.items():
            if isinstance(found, str):
                faults.append(f"A skill was not loaded: {found}")
                broken[path.parent.name] = faults[-1]
                skills.pop(path.parent.name, None)  # Ours must not run in place of the user's.
            else:
                skills[found.name] = found
                broken.pop(found.name, None)
        faults += filter(None, [untrusted])
        if (shelf := Shelf(skills, tuple(faults), broken)) != self._shelf:
            self._shelf = shelf  # The old one has its index built.
        return self._shelf

    def _load(self, path: Path, stamp: _Stamp) -> tuple[_Stamp, Skill | str]:
        if path in self._read and self._read[path][0] == stamp:
            return self._read[path]
        try:
            return stamp, read_skill(path, checks_steps=not path.is_relative_to(SHIPPED))
        except BrokenFileError as error:
            return stamp, str(error)


def _skills_in(folder: str, depth: int) -> Iterator[tuple[str, _Stamp]]:
    try:
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
    except FileNotFoundError:
        return
    except OSError:
        yield os.path.join(folder, FILES[0]), ()  # Reading it will say what is wrong.
        return
    own = [entries[name] for name in FILES if name in entries][:1]
    if own:
        steps = [entries[STEPS_FILE]] if STEPS_FILE in entries else []
        yield own[0].path, tuple(_stamp(entry.path) for entry in own + steps)
    elif STEPS_FILE in entries:
        yield os.path.join(folder, FILES[0]), ()
    # A stray file at the top must not hide the folders beside it.
    if depth == MAX_DEPTH or (depth and not own):
        for name in sorted(entries):
            if not is_passed_over(name) and os.path.isdir(entries[name].path):
                yield from _skills_in(entries[name].path, depth - 1)


def _stamp(path: str) -> tuple[int, int, int]:
    try:
        status = os.stat(path)
    except OSError:
        return 0, 0, 0
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size
