"""Reading and writing notebook files, without losing what anybody else saves to them."""

import hashlib
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import nbformat
from filelock import FileLock, Timeout
from jupyter_core.paths import jupyter_runtime_dir
from nbformat import NotebookNode, from_dict

from ..base.errors import AgentError, UsageError
from ..base.files import atomic_write, checksum, may_replace
from ..base.metadata import KEY, RAISES_TAG, SKIP_TAG, Cell, marker_of

#: For a notebook that we create.
KERNELSPEC = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}

_OUR_TAGS = (SKIP_TAG, RAISES_TAG)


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
        with warnings.catch_warnings(action="ignore"):  # About ids, which are fixed below.
            stored = nbformat.reader.reads(text.decode("utf-8-sig"))
            version = nbformat.reader.get_version(stored)
            notebook = nbformat.convert(stored, 4)
            notebook.nbformat_minor = max(notebook.nbformat_minor, 5)
            for number, cell in enumerate(notebook.cells if number_cells else (), 1):
                if version[0] < 4 or "id" not in cell:  # Converting has made up random ones.
                    cell.id = f"cell-{number}"
            normalised: NotebookNode = nbformat.validator.normalize(notebook)[1]
            nbformat.validate(normalised)
    except Exception as error:  # nbformat fails in many ways on what isn't a notebook.
        cause = str(error).partition("\n")[0][:200]
        raise UsageError(
            f"{name} is not a valid notebook ({cause}). Name an .ipynb file."
        ) from None
    return normalised


def language_of(notebook: NotebookNode) -> str:
    named = notebook.metadata.get("kernelspec", {}).get("language")
    return str(named or notebook.metadata.get("language_info", {}).get("name") or "python").lower()


def check_writable(path: Path, suffix: str = ".ipynb") -> None:
    """Called before the work, so that no result is lost."""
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
    """Writes through a link. A failure leaves the old file as it was."""
    path = path.resolve()
    try:
        with atomic_write(path) as file:
            file.write(content)
    except OSError as error:
        raise AgentError(f"{path} can't be written: {error.strerror}.") from None


@contextmanager
def file_lock(path: Path, say: Callable[[str], None], seconds: float) -> Iterator[None]:
    """A second run on one file waits, and so starts from the first one's answers.

    Not for ever, or scheduled runs would pile up behind one that hangs.
    """
    name = hashlib.sha256(bytes(path.resolve())).hexdigest()[:32]
    lock = FileLock(Path(jupyter_runtime_dir(), f"agent-{name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Another run is writing {path}. Waiting for it to end.")
        try:
            lock.acquire(timeout=seconds)
        except Timeout:
            raise AgentError(
                f"Another run was still writing {path} after {seconds:g} s, so nothing was run. "
                "End that run, or wait longer with --timeout."
            ) from None
    try:
        yield
    finally:
        lock.release()


class Saver:
    """Saves a notebook as it runs. Create it first. `in_place` means it was read from `path`."""

    def __init__(self, notebook: NotebookNode, path: Path, *, in_place: bool) -> None:
        self._notebook, self._path = notebook, path
        self._checksum = checksum(path)
        self._original_ids = {cell.id for cell in notebook.cells}
        #: By cell id: each source that we have read or written. Any other is somebody's edit.
        self._sources: dict[str, set[str]] = defaultdict(set)
        self._note_sources()
        self._earlier = [] if in_place else _cells_in(path)
        self.has_saved = self.has_merged = False

    def save(self, reached: set[str]) -> None:
        """`reached` has the ids of the cells whose turn has come."""
        self._note_sources()
        notebook = NotebookNode(self._notebook | {"cells": self._with_earlier_outputs(reached)})
        self.has_merged |= self._path.exists() and checksum(self._path) != self._checksum
        write_notebook(self._merged(notebook) if self.has_merged else notebook, self._path)
        self._checksum, self.has_saved = checksum(self._path), True

    def _note_sources(self) -> None:
        for cell in self._notebook.cells:
            self._sources[cell.id].add(cell.source)

    def _with_earlier_outputs(self, reached: set[str]) -> list[Cell]:
        """A cell that has not run yet keeps its outputs and its answer from the earlier run."""
        earlier = {cell["id"]: cell for cell in self._earlier}
        own = {cell.id for cell in self._notebook.cells}
        cells = []
        for cell in self._notebook.cells:
            old = earlier.get(cell.id)
            if cell.id in reached or not old or old["source"] != cell.source:
                cells.append(cell)
                continue
            run = marker_of(old).get("run")
            made = [c for c in self._earlier if run and marker_of(c).get("run") == run]
            cells += [old, *(one for one in made if one["id"] not in own)]
        for cell in cells:
            self._sources[cell["id"]].add(cell["source"])
        return cells

    def _merged(self, ours: NotebookNode) -> NotebookNode:
        theirs = self._read_theirs(ours)
        by_id = {cell.id: cell for cell in ours.cells}
        cells = []
        for cell in theirs.cells:
            is_edited = cell.source not in self._sources.get(cell.id, ())
            if cell.id in by_id:
                cells.append(_combined(by_id[cell.id], cell, is_edited=is_edited))
            elif is_edited:
                cells.append(cell)
        place = 0
        for cell in ours.cells:
            ids = [one["id"] for one in cells]
            if cell.id in ids:
                place = ids.index(cell.id) + 1
            elif cell.id not in self._original_ids:  # Otherwise they have deleted it.
                cells.insert(place, cell)
                place += 1
        theirs.cells = from_dict(cells)
        if KEY in ours.metadata:
            theirs.metadata[KEY] = ours.metadata[KEY]
        return theirs

    def _read_theirs(self, ours: NotebookNode) -> NotebookNode:
        try:
            return read_notebook(self._path)
        except UsageError:
            beside = self._path.with_name(f"{self._path.stem}.{checksum(self._path)[:6]}.ipynb")
            write_notebook(ours, beside)
            raise AgentError(
                f"{self._path} was changed into something that is no notebook, so it was left "
                f"alone. The run's work is in {beside}."
            ) from None


def _combined(ours: Cell, theirs: Cell, *, is_edited: bool) -> Cell:
    """Their source and metadata, with our marks and, unless they changed the code, our outputs."""
    cell = deepcopy(theirs if is_edited or theirs["cell_type"] != ours["cell_type"] else ours)
    metadata = {key: value for key, value in theirs["metadata"].items() if key not in (KEY, "tags")}
    tags = [tag for tag in theirs["metadata"].get("tags", ()) if tag not in _OUR_TAGS]
    source_of_tags = ours if marker_of(ours) and not is_edited else theirs
    tags += [tag for tag in source_of_tags["metadata"].get("tags", ()) if tag in _OUR_TAGS]
    if KEY in ours["metadata"]:
        metadata[KEY] = ours["metadata"][KEY]
    cell["metadata"] = metadata | ({"tags": tags} if tags else {})
    return cell


def _cells_in(path: Path) -> list[Cell]:
    try:
        return list(read_notebook(path).cells)
    except UsageError:
        return []
