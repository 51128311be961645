"""What a client may ask of a run. It is checked now, and not after a long wait in the queue."""

from typing import Any

from ..errors import UsageError
from .handler import Json, RefusedError
from .paths import inside_root

_SETTINGS: dict[str, type] = {
    "model": str,
    "max_steps": int,
    "timeout": float,
    "approve": str,
    "privacy": str,
}
_NAMES = ("skill", "into", "returns")
OPTIONS: dict[str, type] = (
    _SETTINGS | {"mode": str, "critic": bool, "data": list} | dict.fromkeys(_NAMES, str)
)


def run_request(prompt: str, options: Json, contents: Any) -> Json:
    """What `Runs.start` takes. `options` are of the kinds in `OPTIONS`."""
    flags = dict(options)
    data = [_data_file(contents, path) for path in flags.pop("data", ())]
    _check_flags(flags)
    return {"prompt": checked_prompt(prompt), "flags": flags, "data": data}


def checked_prompt(prompt: str) -> str:
    from ..agent.base import check_prompt

    check_prompt(prompt)
    return prompt


def _data_file(contents: Any, path: str) -> str:
    if not (found := inside_root(contents, path)).is_file():
        raise RefusedError(404, f"There is no file {path}. Name it from Jupyter's root folder.")
    return str(found)


def _check_flags(flags: Json) -> None:
    from ..agent.options import MODES
    from ..settings import Settings, assign
    from ..spelling import is_name

    if flags.get("mode", MODES[0]) not in MODES:
        raise UsageError(f"The mode must be one of {', '.join(MODES)}.")
    for name in _NAMES:
        if not flags.get(name, "").isprintable() or flags.get(name, "").startswith("-"):
            raise UsageError(f"The field {name} must be a name, on one line.")
    if (into := flags.get("into")) and not is_name(into):
        raise UsageError("The field into must be a name for a Python variable, such as result.")
    for name in flags.keys() & _SETTINGS.keys():
        assign(Settings(), name, flags[name], name)
