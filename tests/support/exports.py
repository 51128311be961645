"""Notebooks with saved outputs, made without a kernel."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from jupyter_agent.base.metadata import KEY, SKIP_TAG, new_marker
from jupyter_agent.features.export.exporting import export_notebook


def ran(source, printed="", *outputs, **fields):
    stream = [new_output("stream", name="stdout", text=printed + "\n")] if printed else []
    return new_code_cell(source, outputs=[*stream, *outputs], **{"execution_count": 1} | fields)


def shown(data, **metadata):
    return new_output("display_data", data=data, metadata=metadata)


def a_run(request, *steps, answer, run="one", model="some-model"):
    """A prompt, its steps and its answer, as the agent leaves them."""
    prompt = ran(f"%%agent --max-steps 5\n{request}", "Answered", metadata={"tags": [SKIP_TAG]})
    cells = [prompt, *steps, new_markdown_cell(answer)]
    for cell, role in zip(cells, ["prompt", *["step"] * len(steps), "answer"], strict=True):
        more = {"answered": True, "summary": {"model": model}} if cell is prompt else {}
        cell.metadata[KEY] = nbformat.from_dict(new_marker(run, role, cell.id, cell.source, **more))
    return cells


def exported(folder, cells, name="out.ipynb", **options):
    """The report, and the path of what was written."""
    source, output = folder / "in.ipynb", folder / name
    if cells is not None:
        nbformat.write(new_notebook(cells=cells), source)
    return export_notebook(source, output, folder=folder, **options), output
