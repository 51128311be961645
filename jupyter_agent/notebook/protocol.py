"""The names that the kernel and a front end agree on. See docs/architecture.md."""

import json
import os
from typing import Any

from ..base.metadata import KEY, Cell, marker_of

#: In the metadata of an execute request: the front end that can write cells for it.
HOST_KEY = "jupyter_agent_host"
#: The kernel's messages on iopub. The front end's are CONTROL_NAME + "_request".
IOPUB_TYPE = "jupyter_agent_update"
CONTROL_NAME = "jupyter_agent"
VIEW_MIME = "application/vnd.jupyter-agent.run+json"
#: A chart's or a table's widget, in an output that also has its picture or its HTML.
WIDGET_MIME = "application/vnd.jupyter-agent.widget+json"

#: How `jupyter agent run` hands its flags to the kernel. Not in a request's metadata: front ends
#: copy a cell's own metadata there, and so a downloaded notebook could choose the settings.
FLAGS_VARIABLE = "JUPYTERAGENT_RUN_FLAGS"
#: Set, for the same reason, when the runner works on the copy of an inherited notebook.
COPY_VARIABLE = "JUPYTERAGENT_WORKS_ON_COPY"

OUTLINE_OUTPUT_CHARACTERS = 2000
OUTLINE_ERROR_CHARACTERS = 20_000  # Most of a traceback is colours, and frames in libraries.


def runner_flags() -> dict[str, Any]:
    return dict(json.loads(os.environ.get(FLAGS_VARIABLE, "{}")))


def works_on_copy() -> bool:
    return bool(os.environ.get(COPY_VARIABLE))


def outline(cell: Cell) -> dict[str, Any]:
    """What a front end sends the kernel about a cell."""
    texts = (
        output.get("text") or output.get("evalue") or output.get("data", {}).get("text/plain", "")
        for output in cell.get("outputs", ())
    )
    errors = [line for output in cell.get("outputs", ()) for line in output.get("traceback", ())]
    return {
        "id": cell["id"],
        "cell_type": cell["cell_type"],
        "source": cell["source"],
        "metadata": {KEY: marker_of(cell)},
        "execution_count": cell.get("execution_count"),
        "output": "\n".join(texts)[:OUTLINE_OUTPUT_CHARACTERS],
        "error": "\n".join(errors)[-OUTLINE_ERROR_CHARACTERS:],
    }
