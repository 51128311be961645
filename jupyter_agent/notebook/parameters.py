"""Setting a notebook's parameters as papermill does, so that either tool can run it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from ..base.errors import UsageError
from ..base.secrets import is_secret
from ..code.names import read_and_bound
from ..code.writing import ValueWriter, is_name
from .files import language_of

DEFAULTS_TAG = "parameters"
INJECTED_TAG = "injected-parameters"

_WORDS = {"True": True, "False": False, "None": None}


def parse_parameters(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Of two values for one name, the later counts."""
    parameters = dict(pairs)
    for name in parameters:
        if not is_name(name):
            raise UsageError(f"{name!r} can't name a variable. Write -p NAME VALUE.")
    return parameters


def typed(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def set_parameters(notebook: NotebookNode, parameters: Mapping[str, str]) -> list[str]:
    """Writes a cell of their own below the defaults, or over the last run's. Returns warnings."""
    if not parameters:
        return []
    if (language := language_of(notebook)) != "python":
        raise UsageError(f"-p writes Python, and this notebook is in {language}. Use papermill.")
    writer = ValueWriter({})
    lines = [f"{name} = {writer.value(typed(text))}\n" for name, text in parameters.items()]
    cell = new_code_cell("".join(["# Parameters\n", *lines]), metadata={"tags": [INJECTED_TAG]})
    defaults, injected = _first(notebook, DEFAULTS_TAG), _first(notebook, INJECTED_TAG)
    warnings = list(_warnings(notebook, defaults, parameters))
    if injected is not None:
        cell.id = notebook.cells[injected].id
        notebook.cells[injected] = cell
    else:
        notebook.cells.insert(0 if defaults is None else defaults + 1, cell)
    return warnings


def _first(notebook: NotebookNode, tag: str) -> int | None:
    places = (n for n, cell in enumerate(notebook.cells) if tag in cell.metadata.get("tags", ()))
    return next(places, None)


def _warnings(
    notebook: NotebookNode, defaults: int | None, parameters: Mapping[str, str]
) -> Iterator[str]:
    if defaults is None:
        yield (
            f"No cell has the tag `{DEFAULTS_TAG}`, so the parameters are set at the top, and a "
            "cell below may set them again. Tag the cell that has their defaults."
        )
    else:
        known = sorted(read_and_bound(notebook.cells[defaults].source)[1])
        for name in parameters:
            if name not in known:
                yield (
                    f"Unknown parameter {name}: the `{DEFAULTS_TAG}` cell sets "
                    f"{', '.join(known) or 'nothing'}. It is set anyway."
                )
    for name, text in parameters.items():
        if is_secret(name, text):
            yield f"{name} looks like a secret, and is saved in the notebook. Use the environment."
        elif not isinstance(value := typed(text), str) and str(value) != text:
            yield f"{name} is the number {value}, and not the text {text!r}."
