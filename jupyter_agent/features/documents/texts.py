"""A file's text, as far as the model may have it."""

import csv
import json
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

from ...base.metadata import is_prompt, marker_of
from ...base.secrets import Masker, is_secret_column
from .project import RefusedError, holds_credentials

MAX_BYTES = 2_000_000
#: Most of a notebook is its pictures.
MAX_NOTEBOOK_BYTES = 20_000_000
SAMPLED_ROWS = 50
TABLES = (".csv", ".tsv")

_NOT_TEXT = "is not a text file. If it holds a table, use load_data"


def text_of(path: Path, name: str) -> str:
    """Not yet masked. `name` is for messages."""
    try:
        return _text_of(path)
    except OSError as error:
        raise RefusedError(f"{name} can't be read: {error.strerror}.") from None
    except RefusedError as error:
        raise RefusedError(f"{name} {error}.") from None


def masked_lines(text: str, mask: Masker) -> list[str]:
    """Masked as a whole, because a part of a key would no longer be recognised."""
    return mask.learning_from([text])(text).splitlines()


def _text_of(path: Path) -> str:
    kind = path.suffix.lower()
    limit = MAX_NOTEBOOK_BYTES if kind == ".ipynb" else MAX_BYTES
    if holds_credentials(path):
        raise RefusedError("may hold credentials, so it is not read")
    if not path.is_file():  # Opening a pipe would wait for ever.
        raise RefusedError(_NOT_TEXT)
    if path.stat().st_size > limit:
        raise RefusedError(f"is over {limit // 1_000_000} MB. Use load_data, or read it with code")
    text = _decoded(path.read_bytes())
    if kind in TABLES and _has_secret_column(text):
        raise RefusedError("has a column of secrets. Use load_data, which masks them")
    return _users_cells(text) if kind == ".ipynb" else text


def _decoded(data: bytes) -> str:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", "replace")
    if b"\0" in data or data.startswith(b"%PDF"):
        raise RefusedError(_NOT_TEXT)
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8-sig")
    from ...data.files.dialect import find_encoding

    if not (encoding := find_encoding([data]).name):
        raise RefusedError(_NOT_TEXT)
    return data.decode(encoding, "replace")


def _has_secret_column(text: str) -> bool:
    """Only its header gives such a column away, which the masker doesn't see from a row."""
    lines = [*islice(text.splitlines(), SAMPLED_ROWS)]
    with suppress(csv.Error):
        rows = csv.reader(lines, delimiter=max(",;\t|", key="".join(lines[:1]).count))
        columns = zip_longest(*rows, fillvalue="")
        return any(is_secret_column(name.strip(), values) for name, *values in columns)
    return False


def _users_cells(text: str) -> str:
    """No outputs, which are old, and no turns, which may have had a stricter privacy level."""
    try:
        cells = [cell for cell in json.loads(text)["cells"] if not marker_of(cell)]
        sources = [(cell["cell_type"], "".join(cell["source"])) for cell in cells]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise RefusedError("is not a valid notebook") from None
    return "\n".join(f"[{kind}]\n{source}" for kind, source in sources if not is_prompt(source))
