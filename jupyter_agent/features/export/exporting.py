"""The steps of an export: remove the agent, prune, verify, record, render, write."""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbformat import NotebookNode, from_dict

from ...base.errors import AgentError, UsageError
from ...base.files import checksum, note_written
from ...base.metadata import KEY, Cell, own_marker
from ...base.secrets import Masker
from ...code.dataflow.graph import Graph
from ...code.dataflow.prune import prune as pruned_cells
from ...notebook.files import (
    check_replaceable,
    check_writable,
    parse_notebook,
    read_notebook,
    write_whole,
)
from .arguments import SUFFIXES
from .formats import Rendering, check_printer, language_of, render, render_document
from .plain import Plain, finished, make_plain
from .record import (
    VERSION,
    ExportReport,
    Origin,
    Record,
    closing_cell,
    earlier_record,
    file_entries,
    files_named,
    model_entries,
    name_of,
)
from .sandbox import versions
from .secrets import check_code, hide_secrets, masker_for

if TYPE_CHECKING:
    from .verifying import Verification

WRITER = "export"

Confirm = Callable[[str], bool]
Progress = Callable[[str], None]


def export_notebook(
    source: Path | NotebookNode,
    output: Path,
    *,
    folder: Path,
    report: bool = False,
    prune: bool = False,
    keep: Sequence[str] = (),
    verify: bool = False,
    force: bool = False,
    confirm: Confirm | None = None,
    confirm_replacing: Confirm | None = None,
    progress: Progress = lambda text: None,
    variables: Mapping[str, Any] | None = None,
) -> ExportReport:
    """Write `source` to `output`, in the format that its ending names.

    `folder` is where the notebook's code runs. `keep` implies `prune`, and a `report` does its
    own pruning. `confirm` is asked before a risky effect is repeated; without it, the cell isn't
    run. Both callbacks are called on this thread, and what they raise ends the export with nothing
    written. A failed verification is written, and says so. `variables` are those of the notebook's
    kernel, for their secrets.
    """
    _check_output(source, output)
    if report and output.suffix.lower() in (".ipynb", ".py"):
        raise UsageError(
            "A report has no code. End its name with .docx, .pptx, .pdf, .html or .md."
        )
    export = Export(source, folder, output, confirm, progress, variables)
    if not force:
        check_replaceable(output, WRITER, confirm_replacing)
    before = checksum(output)
    if report:
        rendering, outcome = export.make_report(keep=keep, verify=verify)
    else:
        rendering, outcome = export.make(prune=prune, keep=keep, verify=verify)
    if checksum(output) != before and not force:
        check_replaceable(output, WRITER, confirm_replacing)
    for name, image in rendering.images.items():  # First, so that the document never lacks one.
        try:
            (output.parent / name).parent.mkdir(exist_ok=True)
        except OSError as error:
            raise AgentError(f"{error.filename} can't be made: {error.strerror}.") from None
        if not (output.parent / name).exists():  # It is named by content, or has been edited.
            write_whole(image, output.parent / name)
    write_whole(rendering.content, output)
    note_written(output, WRITER)
    return outcome


def _check_output(source: Path | NotebookNode, output: Path) -> None:
    suffix = output.suffix.lower()
    if suffix not in SUFFIXES and not output.is_dir():
        raise UsageError(f"{output} names no format. End it with one of {', '.join(SUFFIXES)}.")
    if output.exists() and _is_input(source, output):
        raise UsageError(
            f"{output} is the input, which an export never changes. Name another file."
        )
    check_writable(output, suffix)
    if suffix == ".pdf":
        check_printer()


def _is_input(source: Path | NotebookNode, output: Path) -> bool:
    if isinstance(source, Path):
        return source.exists() and output.samefile(source)
    # A page sends its cells and no path, so its file is known by their ids.
    with suppress(AgentError):
        if output.suffix.lower() == ".ipynb":
            saved = read_notebook(output)
            ids = {cell.get("id") for cell in saved.cells} - {None}
            is_export = "export" in saved.metadata.get(KEY, {})
            return not is_export and any(cell.get("id") in ids for cell in source.cells)
    return False


@dataclass(frozen=True)
class _Choice:
    cells: list[Cell]
    verification: "Verification | None" = None
    fell_back: bool = False


class Export:
    """Writes nothing, so that nbconvert can use it too."""

    def __init__(
        self,
        source: Path | NotebookNode,
        folder: Path,
        output: Path,
        confirm: Confirm | None = None,
        progress: Progress = lambda text: None,
        variables: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(source, Path):
            self._notebook = read_notebook(source, number_cells=True)
            saved_at = source.stat().st_mtime
        else:
            self._notebook = parse_notebook(json.dumps(source).encode(), "This", number_cells=True)
            saved_at = None
        self._name = source.stem if isinstance(source, Path) else output.stem
        self._output, self._confirm, self._progress = output, confirm, progress
        earlier = earlier_record(self._notebook.metadata)
        self._origin = Origin(folder.resolve(), earlier, saved_at)
        self._plain: Plain = make_plain(self._notebook)
        self._warnings: list[str] = []
        self._mask = Masker.of(variables)
        if language_of(self._notebook) == "python" and output.exists():
            self._check_output_is_no_input()

    def make(
        self, *, prune: bool = False, keep: Sequence[str] = (), verify: bool = False
    ) -> tuple[Rendering, ExportReport]:
        plain = self._plain
        suffix = self._output.suffix.lower()
        if prune or keep or verify or suffix == ".py":
            self._check_is_python()
        cells = self._pruned(keep) if prune or keep else plain.cells
        check_code(cells, plain.numbers, self._mask)
        choice = self._choose(cells, verify=verify)
        verification = choice.verification
        if choice.fell_back:
            check_code(choice.cells, plain.numbers, Masker())
        hidden = [
            warning
            for cell in choice.cells
            for warning in hide_secrets(cell, plain.numbers[cell["id"]], self._mask)
        ]
        notebook = self._assemble(choice)
        if verification and suffix == ".html":
            for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
                cell.outputs = verification.with_specs(cell)
        rendering = render(notebook, plain.numbers, self._output, self._origin.folder)
        kept = {cell["id"] for cell in choice.cells}
        warnings = self._warnings
        for cell in choice.cells:
            warnings += plain.warnings.get(cell["id"], ())
        if suffix != ".py":
            warnings += hidden
        return rendering, ExportReport(
            output=str(self._output),
            ok=not verification or verification.passed,
            verified=verify,
            dropped=[c["id"] for c in plain.cells if "outputs" in c and c["id"] not in kept],
            fell_back=choice.fell_back,
            warnings=[*dict.fromkeys(warnings + rendering.warnings)],
            verdicts=verification.verdicts if verification else [],
        )

    def make_report(
        self, *, keep: Sequence[str] = (), verify: bool = False
    ) -> tuple[Rendering, ExportReport]:
        """A secret in the code doesn't stop a report, which has none of it."""
        from .report.answers import select
        from .report.method import Provenance
        from .report.outline import Outline

        plain = self._plain
        if keep or verify:
            self._check_is_python()
        cells = self._pruned(keep) if keep else plain.cells
        selection = select(cells, self._notebook.cells)
        # Later cells may need any of the code, but an answer that is left out needn't hold.
        reported = {answer.cell["id"] for answer in selection.answers}
        cells = [c for c in cells if c["id"] in reported or own_marker(c).get("role") != "answer"]
        choice = self._choose(cells, verify=verify)
        verification = choice.verification
        if verification:
            for answer in selection.answers:
                answer.is_stale |= bool(verification.faults.get(answer.cell["id"]))
                for cell_id in (
                    verification.unequal & verification.completed & {*verification.reruns}
                ):
                    answer.compare_with(cell_id, verification.reruns[cell_id].outputs)
        hidden = {
            cell["id"]: list(hide_secrets(cell, plain.numbers[cell["id"]], self._mask))
            for cell in selection.cells
        }
        verdicts = verification.verdicts if verification else []
        code = cells if language_of(self._notebook) == "python" else []
        provenance = Provenance(self._origin, self._record(choice), verdicts, code)
        outline = Outline(selection, provenance, self._mask)
        title = self._notebook.metadata.get("title")
        document = outline.document(title if isinstance(title, str) else "", self._name)
        rendering = render_document(document, self._output, self._origin.folder)
        warnings = self._warnings + outline.warnings(plain.numbers) + rendering.warnings
        for cell_id in sorted(hidden.keys() & outline.used, key=plain.numbers.__getitem__):
            warnings += hidden[cell_id]
        return rendering, ExportReport(
            output=str(self._output),
            ok=not verification or verification.passed,
            verified=verify,
            dropped=[],
            fell_back=choice.fell_back,
            warnings=[*dict.fromkeys(warnings)],
            verdicts=verdicts,
            contents=outline.contents(),
        )

    def _check_is_python(self) -> None:
        if (language := language_of(self._notebook)) != "python":
            raise UsageError(
                f"This notebook is in {language}. Pruning, verifying and .py are for Python alone."
            )

    def _choose(self, cells: list[Cell], *, verify: bool) -> _Choice:
        """Also learns the secrets to mask."""
        self._mask = masker_for(self._plain.cells, self._mask)
        began = time.time()
        choice = self._verified(cells) if verify else _Choice(cells)
        if verification := choice.verification:
            self._note_files_changed(verification, began)
            self._mask = verification.mask
        return choice

    def _check_output_is_no_input(self) -> None:
        graph = Graph(self._plain.cells)
        folder = self._origin.folder
        used = files_named(graph, graph.ids, folder)
        used |= {folder / f"{module}.py" for module in _modules(graph)}
        if self._output.resolve() in {path.resolve() for path in used}:
            raise UsageError(f"The notebook reads or imports {self._output}. Name another file.")

    def _note_files_changed(self, verification: "Verification", began: float) -> None:
        """Checksums are taken after the run, so they would not describe what the cells read."""
        for path in sorted(verification.files_read):
            if path.exists() and began < path.stat().st_mtime <= time.time():
                verification.input_changed = True
                name = name_of(path, self._origin.folder)
                self._warnings.append(f"{name} changed while the cells ran. Verify again.")

    def _pruned(self, keep: Sequence[str]) -> list[Cell]:
        """Decided on the plain code, with the prompts that tell one run from the next."""
        plain, stored = self._plain, self._notebook.cells
        cells = [plain.prompts.get(cell["id"], cell) for cell in plain.cells]
        known = {cell["id"] for cell in cells}
        for cell_id in (one for one in keep if one not in known):
            if any(cell.id == cell_id for cell in stored):
                raise UsageError(f"Cell {cell_id} has nothing to export. Keep another.")
            example = f", such as {cells[-1]['id']}" if cells else ""
            raise UsageError(
                f"No cell has the id {cell_id!r}. Ids are in the .ipynb file{example}."
            )
        kept = {cell["id"] for cell in pruned_cells(cells, list(keep))}
        return [cell for cell in plain.cells if cell["id"] in kept]

    def _verified(self, cells: list[Cell]) -> _Choice:
        from .fresh_kernel import is_installed
        from .verifying import Risks, Verifier

        name = self._notebook.metadata.get("kernelspec", {}).get("name", "")
        whole = self._plain.cells
        if name and not is_installed(name):
            self._warnings.append(
                f"The kernel {name!r} isn't installed, so this Python's was used."
            )
            name = ""
        verifier = Verifier(
            name,
            self._origin,
            self._plain.numbers,
            Risks(whole, self._confirm),
            self._progress,
            self._mask,
            as_script=self._output.suffix.lower() == ".py",
            all_ids=frozenset(cell["id"] for cell in whole),
        )
        first = verifier.verify(cells, _modules(Graph(cells)))
        has_changed = any(verdict.status in ("different", "failed") for verdict in first.verdicts)
        was_pruned = any("outputs" in cell and cell not in cells for cell in whole)
        if has_changed and was_pruned:
            self._progress("A result changed. Trying the whole notebook, in case pruning did it")
            second = verifier.verify(whole, _modules(Graph(whole)))
            if first.unequal - second.unequal:
                return _Choice(whole, second, fell_back=True)
        return _Choice(cells, first)

    def _assemble(self, choice: _Choice) -> NotebookNode:
        cells = finished(choice.cells)
        record = self._record(choice)
        verdicts = choice.verification.verdicts if choice.verification else None
        notebook = deepcopy(NotebookNode(self._notebook | {"cells": []}))
        notebook.cells = from_dict([*cells, closing_cell(record, cells, verdicts)])
        for name in ("widgets", "signature", "papermill"):
            notebook.metadata.pop(name, None)
        notebook.metadata = from_dict(self._mask.within(notebook.metadata))
        notebook.metadata[KEY] = from_dict({"export": record})
        return notebook

    def _record(self, choice: _Choice) -> Record:
        origin, verification = self._origin, choice.verification
        is_python = language_of(self._notebook) == "python"
        graph = Graph(choice.cells if is_python else [])
        verified = bool(verification and verification.passed)
        paths = verification.files_read if verification else set()
        watched = verification.completed if verification else set()
        paths |= files_named(graph, set(graph.ids) - watched, origin.folder)
        files = file_entries(paths, origin, verified=verified)
        self._warn_of_files(files, verified)
        in_kernel = verification.versions if verification else {}
        unknown: Record = {"python": None, "packages": {}}
        return {
            "version": VERSION,
            "verified": verified if verification else None,
            **(in_kernel or (versions(_modules(graph)) if is_python else unknown)),
            "versions_of": "kernel" if in_kernel else "exporter",
            "files": files,
            "models": model_entries(choice.cells, self._plain.authors, origin.earlier),
        }

    def _warn_of_files(self, files: list[Record], verified: bool) -> None:
        folder = self._origin.folder
        for name in (entry["path"] for entry in files if not verified):
            if self._origin.recorded(folder / name) and self._origin.has_changed(folder / name):
                self._warnings.append(f"{name} has changed since this notebook was first exported.")
        near = [entry["path"] for entry in files if not os.path.isabs(entry["path"])]
        is_run = self._output.suffix.lower() in (".ipynb", ".py")
        if near and is_run and self._output.resolve().parent != folder:
            self._warnings.append(
                f"The code reads {near[0]} from {folder}. Run it there, or copy the data beside it."
            )


def _modules(graph: Graph) -> list[str]:
    found = (graph.traits(cell_id).packages for cell_id in graph.ids)
    return sorted({name.partition(".")[0] for names in found for name in names})
