"""Naming the variable that a file is loaded into."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Container
from pathlib import Path

from ...errors import UsageError
from ...spelling import free_name, is_name

# What the loading cell imports, and what any later cell is likely to.
_MODULES = {"pd", "json", "os", "duckdb", "sqlite3", "pyarrow", "gzip", "bz2", "lzma", "zstandard"}
_MODULES |= {"gpd", "pdfplumber", "pyreadstat", "s3fs"}
_IMPORTED = _MODULES | {"Path", "ZipFile", "StringIO", "glob", "unquote", "urlretrieve", "mkdtemp"}
_TAKEN_BY_HABIT = {"np", "plt", "sns"}


def check_name(name: str) -> None:
    if not is_name(name) or name in _IMPORTED:
        raise UsageError(f"{name!r} can't name the variable. Try {name_after(name, ())}.")


def name_after(path: str, taken: Container[str]) -> str:
    """The file's name without its endings or, if a pattern leaves nothing of it, the folder's."""
    path = re.split("[?#]", path)[0] if "://" in path else path
    file = Path(re.sub(r"(?i)\.(gz|bz2|xz|zst|zip)$", "", path))
    stem = re.sub(r"\[.*?\]", "", file.stem) if "*" in path or "?" in path else file.stem
    return free_name(_identifier(stem if re.search(r"\w", stem) else file.parent.name), taken)


def _identifier(stem: str) -> str:
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", stem).lower()).strip("_")
    if keyword.iskeyword(name) or hasattr(builtins, name) or name in _IMPORTED | _TAKEN_BY_HABIT:
        return f"{name}_df"
    return next(n for n in (name, f"df_{name}" if name else "", "data") if n.isidentifier())
