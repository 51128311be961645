"""Which files the model may read without approval, and finding them quickly."""

import os
import re
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ...base.project import project_root
from ...safety.guard.places import reading
from .ignoring import IgnoreRules

MAX_ENTRIES, MAX_FILES = 20_000, 3000
MAX_FOLDER_ENTRIES = 5000

# They hold other people's files, by the thousand.
_INSTALLED = {"node_modules", "site-packages", "__pycache__", "dbt_packages"}
# In a tree that is too large to go through, these come first.
_EXPLAINS = re.compile(r"(?i)docs?|documentation|references?|dbt|models")
_ENVIRONMENT_SIGNS = {"pyvenv.cfg", "conda-meta"}
_KEY_FILE = re.compile(r"(?i).+\.(pem|key|p8|ppk|env)|(secret|password|credential|token)s?(\.\w+)*")


class RefusedError(Exception):
    """Says why a file isn't read. It quotes nothing of the file."""


@dataclass
class Listing:
    #: The nearest to the working folder and to the project's top come first.
    files: list[Path] = field(default_factory=list)
    is_complete: bool = True


class Project:
    """Serves one call, so that a changed .gitignore counts from the next."""

    def __init__(self) -> None:
        self.root = project_root()
        if not self.root.is_dir() or Path.home().resolve().is_relative_to(self.root):
            raise RefusedError(
                "The working folder is the home folder, is above it or is gone, so it is no "
                "project. The user can move the notebook and its files to a folder of their own."
            )
        self.here = Path.cwd()
        self._rules = IgnoreRules(self.root)

    def name_of(self, path: Path) -> str:
        """As code in the kernel would open it. A name that isn't valid text couldn't be sent."""
        name = Path(os.path.relpath(path, self.here)).as_posix()
        return name.encode(errors="replace").decode()

    def find(self, name: str) -> Path:
        """A file or a folder, by its path from the working folder or from the project's top."""
        paths = [Path(os.path.abspath(start / name)) for start in (self.here, self.root)]
        path = next((path for path in paths if os.path.lexists(path)), paths[0])
        # Both names count: an ignored link may lead anywhere, and any link to an ignored file.
        for spelling in (path, real := Path(os.path.realpath(path))):
            if reason := self._why_excluded(spelling):
                raise RefusedError(f"{name} {reason}, so it is not read.")
        if not os.path.exists(real):
            raise RefusedError(f"There is no {name}. project_search finds files by their words.")
        return real

    def _why_excluded(self, path: Path) -> str:
        if not path.is_relative_to(self.root):
            return "is outside the project, or is a link out of it"
        for part in (path, *path.parents)[: len(path.relative_to(self.root).parts)]:
            if part.name.startswith("."):
                return "is hidden"
            if self._rules.ignores(part, is_folder=os.path.isdir(part)):
                return "is ignored by git"
        return "may hold credentials" if holds_credentials(path) else ""

    def walk(self, names: re.Pattern[str], seconds: float) -> Listing:
        """The files whose names match. Links are passed over: what they may lead to is listed."""
        found, entries_left, deadline = Listing(), MAX_ENTRIES, time.monotonic() + seconds
        starts = [f for f in dict.fromkeys([self.here, self.root]) if not self._why_excluded(f)]
        folders = deque(starts)
        while folders:
            folder = folders.popleft()
            entries = _entries(folder)
            entries_left -= len(entries)
            found.is_complete &= len(entries) < MAX_FOLDER_ENTRIES
            if _ENVIRONMENT_SIGNS.intersection(entries) and folder not in starts:
                continue
            for name, is_folder in entries.items():
                is_wanted = name not in _INSTALLED if is_folder else names.fullmatch(name)
                if not is_wanted or name.startswith(".") or (path := folder / name) in starts:
                    continue
                if self._rules.ignores(path, is_folder=is_folder):
                    continue
                if not is_folder:
                    found.files.append(path)
                elif _EXPLAINS.fullmatch(name):
                    folders.appendleft(path)
                else:
                    folders.append(path)
            is_spent = entries_left <= 0 or len(found.files) >= MAX_FILES
            if folders and (is_spent or time.monotonic() > deadline):
                return Listing(found.files, is_complete=False)
        return found


def holds_credentials(path: Path) -> bool:
    return bool(_KEY_FILE.fullmatch(path.name) or reading(str(path)))


def _entries(folder: Path) -> dict[str, bool]:
    """Whether each is a folder, by name."""
    found = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in islice(entries, MAX_FOLDER_ENTRIES):
            is_folder = entry.is_dir(follow_symlinks=False)
            if is_folder or entry.is_file(follow_symlinks=False):
                found[entry.name] = is_folder
    return dict(sorted(found.items()))
