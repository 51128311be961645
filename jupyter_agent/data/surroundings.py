"""Telling the model of the data files in the working folder, and of the installed libraries."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice

from ..agent.messages import Briefing
from ..base.secrets import is_secret_name
from .focus import Focus
from .values import listed

FILES_BUDGET = 500
# Enough for most environments, and little enough to go with every conversation.
LIBRARIES_BUDGET = 75
MAX_ENTRIES_SCANNED = 2000

# By the name that imports them, the most useful first.
LIBRARIES = (
    *("scipy", "sklearn", "statsmodels", "seaborn", "polars", "duckdb", "plotly", "altair"),
    *("xgboost", "lightgbm", "geopandas", "xarray", "sqlalchemy", "dask", "pyspark", "torch"),
    *("pyarrow", "networkx", "sympy", "pymc", "prophet", "lifelines", "nltk", "spacy", "shap"),
)
_DATA_FILE = re.compile(
    r"(?i).+\.(csv|tsv|xls[xmb]?|ods|parquet|feather|arrow|json|jsonl|ndjson|geojson|sqlite3?|db"
    r"|duckdb|nc|h5|hdf5|npy|npz|dta|sav|sas7bdat|xpt|gpkg|shp|zip|zarr)(\.(gz|bz2|xz|zst))?"
)
_NOT_DATA = re.compile(r"(?i)[.~].*|(package(-lock)?|tsconfig|token|.*config)\.json")
# Other folders are left alone: the working folder is often the user's home.
_DATA_FOLDER = re.compile(r"(?i)data|datasets?|inputs?|raw|processed")
_FILE, _LIBRARY = "file ", "library "
_ONLY_COUNTED = ""


def data_files() -> dict[str, str]:
    """Each data file's size in words, by its path from the working folder."""
    return dict(sorted(_scan("", depth=2)))


def _scan(folder: str, depth: int) -> Iterator[tuple[str, str]]:
    with suppress(OSError), os.scandir(folder or ".") as entries:
        for entry in islice(entries, MAX_ENTRIES_SCANNED):
            name = entry.name
            with suppress(OSError):  # Such as a broken link.
                if _DATA_FILE.fullmatch(name):
                    if not (_NOT_DATA.fullmatch(name) or is_secret_name(name.partition(".")[0])):
                        size = "folder" if entry.is_dir() else _size(entry.stat().st_size)
                        # A name that isn't valid text couldn't be sent.
                        yield (folder + name).encode(errors="replace").decode(), size
                elif depth and _DATA_FOLDER.fullmatch(name) and entry.is_dir():
                    yield from _scan(f"{folder}{name}/", depth - 1)


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:,.0f} TB"


def _stem(path: str) -> str:
    return path.partition(".")[0].rpartition("/")[2]


def files_in_focus(
    known: Mapping[str, str], files: Mapping[str, str], focus: Focus
) -> dict[str, str]:
    """The files that the request mentions, and those that the model already knows."""
    mentioned = set() if focus.is_call else set(focus.mentioned(map(_stem, files)))
    sent = facts_under(known, _FILE)
    return {name: size for name, size in files.items() if name in sent or _stem(name) in mentioned}


def file_news(
    known: Mapping[str, str], files: Mapping[str, str], focus: Focus, share: float
) -> Briefing:
    sent = facts_under(known, _FILE)
    mentioned = focus.mentioned(map(_stem, files))
    rank = {stem: position for position, stem in enumerate(mentioned)}

    def place(name: str) -> int:
        return rank.get(_stem(name), len(rank))

    new = [n for n in files if n not in sent or (not sent[n] and place(n) < min(len(rank), 5))]
    shown = {}
    room = FILES_BUDGET * share
    for name in sorted(new, key=place):
        if (room := room - len(text := f"{name} ({files[name]})") - 2) < 0:
            break
        shown[name] = text
    gone = [name for name in sent if name not in files]
    facts: dict[str, str | None] = {_FILE + name: shown.get(name, _ONLY_COUNTED) for name in new}
    facts |= {_FILE + name: None for name in gone}
    lines = []
    if new:
        rest = [f"{len(new) - len(shown):,} more (inspect '*')"] if len(new) > len(shown) else []
        lines.append(f"{'More files' if sent else 'Files'}: {', '.join([*shown.values(), *rest])}")
    if missed := [name for name in gone if sent[name]]:
        lines.append(f"Files that are gone: {listed(missed, int(FILES_BUDGET * share))}")
    return Briefing("\n".join(lines), facts)


def installed_libraries() -> list[str]:
    return [name for name in LIBRARIES if _is_installed(name)]


def _is_installed(name: str) -> bool:
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return False
    return spec is not None and spec.origin is not None  # Any folder is a package without one.


def library_news(known: Mapping[str, str], installed: list[str], focus: Focus) -> Briefing:
    sent = facts_under(known, _LIBRARY)
    new = [n for n in installed if n not in sent or (not sent[n] and focus.names(n))]
    shown = [] if sent else [_pandas()]
    for name in sorted(new, key=lambda name: not focus.names(name)):
        if len(", ".join([*shown, name])) <= LIBRARIES_BUDGET:
            shown.append(name)
    facts = {_LIBRARY + name: name if name in shown else _ONLY_COUNTED for name in new}
    rest = [] if set(new) <= set(shown) else ["..."]
    text = f"{'Also installed' if sent else 'Installed'}: {', '.join(shown + rest)}"
    return Briefing(text, {**facts, _LIBRARY + "pandas": "pandas"}) if shown else Briefing()


def _pandas() -> str:
    """With its version, as models still write what its later releases refuse."""
    from importlib.metadata import version

    number = getattr(sys.modules.get("pandas"), "__version__", None) or version("pandas")
    return f"pandas {'.'.join(number.split('.')[:2])}"


def facts_under(known: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): fact for key, fact in known.items() if key.startswith(prefix)}
