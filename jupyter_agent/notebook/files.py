"""Reading and writing notebook files."""

import os
import shutil
import uuid
import warnings
from collections.abc import Callable
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from ..errors import AgentError, UsageError
from ..written import may_replace

#: That of a notebook which we start.
KERNELSPEC = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


def read_notebook(path: Path, *, number_cells: bool = False) -> NotebookNode:
    """The notebook in the current format, in which every cell has an id of its own."""
    try:
        text = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} can't be read: {error.strerror}. Check its name.") from None
    return parse_notebook(text, str(path), number_cells=number_cells)


def parse_notebook(text: bytes, name: str, *, number_cells: bool = False) -> NotebookNode:
    """With `number_cells`, a format that has no ids gets the same ones each time: cell-1 ..."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About ids, which are mended below.
            stored = nbformat.reader.reads(text.decode("utf-8-sig"))
            version = nbformat.reader.get_version(stored)
            notebook = nbformat.convert(stored, 4)
            notebook.nbformat_minor = max(notebook.nbformat_minor, 5)
            for number, cell in enumerate(notebook.cells if number_cells else (), 1):
                if version[0] < 4 or "id" not in cell:  # Converting has made up random ones.
                    cell.id = f"cell-{number}"
            mended: NotebookNode = nbformat.validator.normalize(notebook)[1]
            nbformat.validate(mended)
    except Exception as error:  # nbformat fails in many ways on what isn't a notebook.
        cause = str(error).partition("\n")[0][:200]
        raise UsageError(
            f"{name} is not a valid notebook ({cause}). Name an .ipynb file."
        ) from None
    return mended


def check_writable(path: Path, suffix: str = ".ipynb") -> None:
    """Before the work, so that none is lost."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file, such as {path / 'answer.ipynb'}.")
    if path.is_file() and path.suffix.lower() != suffix and path.stat().st_size:
        raise UsageError(f"{path} is no notebook, and would be lost. Name an .ipynb file with -o.")
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}. Make it, or choose another with -o.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise UsageError(f"{path} can't be written. Choose another place with -o.")


def check_replaceable(path: Path, writer: str, confirm: Callable[[str], bool] | None) -> None:
    if may_replace(path, writer):
        return
    why = f"{path} exists, and is not as an earlier `{writer}` left it."
    if not (confirm and confirm(f"{why} Replace it?")):
        raise UsageError(f"{why} Name another file, or replace it with --force.")


def notebook_text(notebook: NotebookNode) -> str:
    text: str = nbformat.writes(notebook)
    return text + "\n"


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    write_whole(notebook_text(notebook).encode("utf-8", "replace"), path)


def write_whole(content: bytes, path: Path) -> None:
    """Through a second file, so that a failure leaves the old one whole."""
    path = path.resolve()
    pending = path.with_name(f".{uuid.uuid4().hex[:8]}{path.suffix}.part")
    try:
        pending.write_bytes(content)
        if path.exists():
            shutil.copymode(path, pending)
        pending.replace(path)
    except OSError as error:
        raise AgentError(f"{path} can't be written: {error.strerror}.") from None
    finally:
        pending.unlink(missing_ok=True)
