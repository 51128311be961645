"""What git would ignore, from its own files. Git needn't be installed, and is never run."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_BYTES = 200_000

_EXCLUDES_FILE = re.compile(r'(?im)^\s*excludesfile\s*=\s*"?([^"\n]+)')

#: The patterns of one file, with the folder that they start from.
Rule = tuple[Path, "GitIgnoreSpec"]


class IgnoreRules:
    """Case is not compared, because on macOS and Windows any spelling opens the file."""

    def __init__(self, root: Path) -> None:
        # A project may be one folder of a larger repository, whose rules also count.
        tops = (f for f in (root, *root.parents) if not Path.home().resolve().is_relative_to(f))
        self._top = next((folder for folder in tops if os.path.exists(folder / ".git")), root)
        self._by_folder: dict[Path, list[Rule]] = {}

    def ignores(self, path: Path, *, is_folder: bool) -> bool:
        """Says nothing of the folders that hold it."""
        for start, patterns in reversed(self._rules_in(path.parent)):
            name = path.relative_to(start).as_posix().lower() + ("/" if is_folder else "")
            if (verdict := patterns.check_file(name).include) is not None:
                return verdict
        return False

    def _rules_in(self, folder: Path) -> list[Rule]:
        """The weakest first."""
        if folder not in self._by_folder:
            if folder == self._top:
                above, files = [], [_users_file(), folder / ".git/info/exclude"]
            else:
                above, files = self._rules_in(folder.parent), []
            texts = filter(None, map(_text_of, [*files, folder / ".gitignore"]))
            self._by_folder[folder] = above + [(folder, _patterns(text)) for text in texts]
        return self._by_folder[folder]


def _users_file() -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    named = _EXCLUDES_FILE.findall(
        _text_of(folder / "config") + _text_of(Path.home() / ".gitconfig")
    )
    return Path(os.path.expanduser(named[-1].strip())) if named else folder / "ignore"


def _text_of(file: Path) -> str:
    """Rules that can't be read may hide anything, so they hide everything."""
    if not os.path.isfile(file):
        return ""
    try:
        if file.stat().st_size <= MAX_BYTES:
            return file.read_text("utf-8-sig", "replace") + "\n"
    except OSError:
        pass
    return "*\n"


@lru_cache(maxsize=100)
def _patterns(text: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    valid = []
    for line in text.lower().splitlines():
        with suppress(ValueError, re.error):  # Git also skips a pattern that it can't read.
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return GitIgnoreSpec.from_lines(valid)
