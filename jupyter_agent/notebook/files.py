"""Reading and writing notebook files."""

import os
import shutil
import uuid
import warnings
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from ..errors import AgentError, UsageError


def read_notebook(path: Path) -> NotebookNode:
    """The notebook in the current format, in which every cell has an id of its own."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About ids, which are mended below.
            text = path.read_text(encoding="utf-8-sig")
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)
            notebook.nbformat_minor = max(notebook.nbformat_minor, 5)
            mended: NotebookNode = nbformat.validator.normalize(notebook)[1]
            nbformat.validate(mended)
    except OSError as error:
        raise UsageError(f"{path} can't be read: {error.strerror}. Check its name.") from None
    except Exception as error:  # nbformat fails in many ways on what isn't a notebook.
        cause = str(error).partition("\n")[0][:200]
        raise UsageError(
            f"{path} is not a valid notebook ({cause}). Name an .ipynb file."
        ) from None
    return mended


def check_writable(path: Path) -> None:
    """Before the work, so that none is lost."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file, such as {path / 'answer.ipynb'}.")
    if path.is_file() and path.suffix.lower() != ".ipynb" and path.stat().st_size:
        raise UsageError(f"{path} is no notebook, and would be lost. Name an .ipynb file with -o.")
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}. Make it, or choose another with -o.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise UsageError(f"{path} can't be written. Choose another place with -o.")


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    """Through a second file, so that a failure leaves the old one whole."""
    path = path.resolve()
    pending = path.with_name(f".{uuid.uuid4().hex[:8]}.ipynb.part")
    try:
        pending.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", errors="replace")
        if path.exists():
            shutil.copymode(path, pending)
        pending.replace(path)
    except OSError as error:
        raise AgentError(f"{path} can't be written: {error.strerror}.") from None
    finally:
        pending.unlink(missing_ok=True)
