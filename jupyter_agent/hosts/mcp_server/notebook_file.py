"""The notebook's file, which the server writes while no page has it open."""

from itertools import count
from pathlib import Path

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_notebook

from ...agent.cell_edits import Edit, apply_edit
from ...base.errors import AgentError, UsageError
from ...notebook import files

LOCK_SECONDS = 30


class NotebookFile:
    """It is made at the first write. A path that can't be used is refused at once."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self._has_existed = False
        if self.path.suffix.lower() != ".ipynb":
            raise UsageError(f"{path} is no notebook. Name an .ipynb file.")
        files.check_writable(self.path)
        self.read()

    def read(self) -> NotebookNode:
        if self._has_existed and not self.path.exists():
            raise AgentError(
                f"{self.path} has been moved or deleted. Ask the user to put it back, or to "
                "start this server again."
            )
        self._has_existed = self.path.exists()
        if not self._has_existed or not self.path.stat().st_size:
            empty: NotebookNode = new_notebook(metadata={"kernelspec": files.KERNELSPEC})
            return empty
        notebook = files.read_notebook(self.path, number_cells=True)
        if (language := files.language_of(notebook)) != "python":
            raise UsageError(f"{self.path} is in {language}. Name a Python notebook.")
        return notebook

    def write(self, edits: list[Edit]) -> None:
        """Onto the file as it is now, since somebody may have saved it during the step."""
        with files.file_lock(self.path, lambda line: None, LOCK_SECONDS):
            notebook = self.read()
            for edit in edits:
                apply_edit(notebook.cells, edit)
            files.write_notebook(from_dict(notebook), self.path)
        self._has_existed = True


def default_file(folder: Path, in_pages: set[Path]) -> NotebookFile:
    """The notebook in or below `folder` that a page has open, or else a new one."""
    paths = sorted(path for path in in_pages if path.is_relative_to(folder))
    if len(paths) > 1:
        raise UsageError(
            f"Several notebooks are open: {', '.join(map(str, paths))}. Ask the user to close the "
            "others, or to name one with --notebook."
        )
    names = (folder / f"analysis{f'-{number}' if number > 1 else ''}.ipynb" for number in count(1))
    return NotebookFile(paths[0] if paths else next(name for name in names if not name.exists()))
