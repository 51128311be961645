"""Settings of the whole process, which no variable holds: libraries' options, and the environment.

Each setting is saved by itself, so that undo leaves alone the others, which the user may have set.
"""

import locale
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from .keepers import Keeper
from .snapshot import Saved

_UNSET = object()


@dataclass(frozen=True)
class Group:
    """`read` and `write` are given the module. Only code that matches `pattern` counts."""

    name: str
    module: str
    read: Callable[[Any], dict[str, Any]]
    write: Callable[[Any, str, Any], object]
    #: What stands in for the state before a step that imports the module.
    defaults: Callable[[Any], dict[str, Any]] | None = None
    pattern: str = ""

    def now(self) -> dict[str, Any] | None:
        module = sys.modules.get(self.module)
        return None if module is None else self.read(module)


def _flattened(options: dict[str, Any], start: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{start}{key}.")
        else:
            yield start + key, value


def _drawing_options(params: Any) -> dict[str, Any]:
    """Without those that a kernel's first figure sets."""
    return {
        key: value for key, value in dict.items(params) if key not in ("backend", "interactive")
    }


def _set_environment(_: Any, name: str, value: Any) -> None:
    if value is _UNSET:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _set_filters(_: Any, key: str, filters: Any) -> None:
    warnings.resetwarnings()  # It also makes Python forget which warnings it has shown.
    warnings.filters[:] = filters  # type: ignore[index]


ENVIRONMENT = Group("the environment variables", "os", lambda _: dict(os.environ), _set_environment)
GROUPS = (
    ENVIRONMENT,
    Group(
        "pandas' options",
        "pandas._config.config",
        # Not through `get_option`, which is slow, and warns of every deprecated one.
        lambda config: dict(_flattened(config._global_config)),
        lambda config, key, value: config.set_option(key, value),
        lambda config: {key: one.defval for key, one in config._registered_options.items()},
    ),
    Group(
        "matplotlib's rcParams",
        "matplotlib",
        lambda library: _drawing_options(library.rcParams),
        lambda library, key, value: dict.__setitem__(library.rcParams, key, value),
        lambda library: _drawing_options(library.rcParamsOrig),
    ),
    Group(
        "NumPy's print options",
        "numpy",
        lambda numpy: dict(numpy.get_printoptions()),
        lambda numpy, key, value: numpy.set_printoptions(**{key: value}),
    ),
    Group(
        "NumPy's error handling",
        "numpy",
        lambda numpy: dict(numpy.geterr()),
        lambda numpy, key, value: numpy.seterr(**{key: value}),
    ),
    Group(
        "scikit-learn's settings",
        "sklearn._config",
        lambda config: dict(config.get_config()),
        lambda config, key, value: config.set_config(**{key: value}),
        lambda config: dict(config._global_config),
    ),
    Group(
        "the decimal context",
        "decimal",
        lambda decimal: {key: getattr(decimal.getcontext(), key) for key in ("prec", "rounding")},
        lambda decimal, key, value: setattr(decimal.getcontext(), key, value),
    ),
    Group(
        "the locale",
        "locale",
        lambda _: {"all": locale.setlocale(locale.LC_ALL)},
        lambda _, key, value: locale.setlocale(locale.LC_ALL, value),
        pattern="locale",
    ),
    Group(
        "the logging level",
        "logging",
        lambda _: {"level": logging.root.level},
        lambda _, key, value: logging.root.setLevel(value),
    ),
    # Libraries add to these two as they are imported, and go on needing what they added.
    Group(
        "the warning filters",
        "warnings",
        lambda _: {"filters": list(warnings.filters)},
        _set_filters,
        pattern="filterwarnings|simplefilter|resetwarnings",
    ),
    Group(
        "the import path",
        "sys",
        lambda _: {"path": list(sys.path)},
        lambda _, key, value: sys.path.__setitem__(slice(None), value),
        pattern=r"sys\.path",
    ),
)


class Setting(Keeper):
    def __init__(self, group: Group, key: str) -> None:
        self._group = group
        self._key = key

    def save(self, value: Any) -> Any:
        return (self._group.now() or {}).get(self._key, _UNSET)

    def is_same(self, value: Any, state: Any) -> bool:
        return _equal(self.save(value), state)

    def restore(self, value: Any, state: Any) -> None:
        # A deprecated option warns as it is set. But catching that would put the filters back.
        with warnings.catch_warnings(action="ignore") if not self._group.pattern else nullcontext():
            self._group.write(sys.modules[self._group.module], self._key, state)


_setting = cache(Setting)  # A run's journal knows a setting by its identity.


class SettingsWatch:
    """Made just before a step runs."""

    def __init__(self, code: str) -> None:
        self._code = code
        self._modules = len(sys.modules)
        self._before: dict[Group, dict[str, Any] | None] = {}
        for group in GROUPS:
            with suppress(Exception):  # A library may have moved its private parts.
                if re.search(group.pattern, code):
                    self._before[group] = group.now()

    def changed(self) -> Iterator[Saved]:
        for group, before in self._before.items():
            with suppress(Exception):
                yield from self._changed_in(group, before)

    def _changed_in(self, group: Group, before: dict[str, Any] | None) -> Iterator[Saved]:
        if (now := group.now()) is None:
            return
        if before is None:
            before = group.defaults(sys.modules[group.module]) if group.defaults else now
        for key in before.keys() | (now.keys() if self._counts_new_keys(group) else set()):
            if not _equal(state := before.get(key, _UNSET), now.get(key, _UNSET)):
                yield Saved(group.name, _setting(group, key), _setting(group, key), state, 0)

    def _counts_new_keys(self, group: Group) -> bool:
        """A library that is being imported may add variables for its own use."""
        is_meant = re.search(r"env|Config", self._code) or len(sys.modules) == self._modules
        return group is ENVIRONMENT and bool(is_meant)


def _equal(this: Any, that: Any) -> bool:
    return this is that or bool(type(this) is type(that) and this == that)
