"""The tools that the user has switched off, by patterns that hold for later tools too."""

from fnmatch import fnmatchcase


class Switches:
    def __init__(self) -> None:
        self._is_on: dict[str, bool] = {}

    def set(self, pattern: str, *, on: bool) -> None:
        self._is_on.pop(pattern, None)  # The last one that fits decides.
        self._is_on[pattern] = on

    def is_on(self, name: str) -> bool:
        return next((on for p, on in reversed(self._is_on.items()) if fnmatchcase(name, p)), True)
