"""Finding a Chromium for Playwright to start."""

import os
import shutil

from .errors import UsageError

_NAMES = ("chromium", "chromium-browser", "google-chrome")


def programs(setting: str) -> list[str | None]:
    """The programs to try, in order. None stands for the one that Playwright installs."""
    if not setting:
        return [None, *filter(None, map(shutil.which, _NAMES))]
    if not (found := shutil.which(os.path.expanduser(setting))):
        raise UsageError(
            f"The chromium setting is {setting!r}, which is no program. Fix it, or leave it empty."
        )
    return [os.path.abspath(found)]
