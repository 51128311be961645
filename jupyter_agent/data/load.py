"""The cell that reads the files given with --data."""

import builtins
import json
import keyword
import re
import unicodedata
from collections.abc import Container, Sequence
from difflib import get_close_matches
from pathlib import Path

from ..errors import UsageError

_TAKEN_BY_HABIT = {"pd", "np", "plt"}


def check_data_file(name: str) -> None:
    path = Path(name).expanduser()
    try:
        with path.open("rb") as file:
            start = file.read(4096)
    except FileNotFoundError:
        siblings = [other.name for other in path.parent.glob("*")]
        near = get_close_matches(path.name, siblings, n=1)
        mend = f"Did you mean {path.with_name(near[0])}?" if near else "Check its name."
        raise UsageError(f"There is no file {name} (looking from {Path.cwd()}). {mend}") from None
    except (OSError, ValueError) as error:
        cause = "it is a folder" if path.is_dir() else getattr(error, "strerror", error)
        raise UsageError(f"{name} can't be read: {cause}. Name a CSV file.") from None
    if not start.strip():
        raise UsageError(f"{name} is empty. Name a CSV file with a header and rows.")
    if b"\0" in start:
        raise UsageError(
            f"{name} is not plain CSV, which is all that --data reads. "
            "Load it in a cell of your own, and then ask."
        )


def loading_code(paths: Sequence[str], taken: Container[str]) -> str:
    """Plain pandas. One file becomes `df` if that is free; otherwise files lend their names."""
    names: list[str] = []
    for path in paths:
        stem = "df" if len(paths) == 1 and "df" not in taken else _identifier(Path(path).stem)
        name, number = stem, 1
        while name in taken or name in names:
            number += 1
            name = f"{stem}_{number}"
        names.append(name)
    reads = [
        f"{name} = pd.read_csv({json.dumps(path, ensure_ascii=False)})"
        for name, path in zip(names, paths, strict=True)
    ]
    return "\n".join(["import pandas as pd", "", *reads, f"{names[-1]}.head()"])


def _identifier(stem: str) -> str:
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", stem).lower()).strip("_")
    if keyword.iskeyword(name) or hasattr(builtins, name) or name in _TAKEN_BY_HABIT:
        return f"{name}_df"
    return next(n for n in (name, f"df_{name}".rstrip("_"), "data") if n.isidentifier())
