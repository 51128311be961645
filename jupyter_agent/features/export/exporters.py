"""nbconvert exporters, which JupyterLab lists under "Save and Export Notebook As".

The server creates each exporter just to list it, so `exporting` is imported only when needed.
"""

from pathlib import Path
from typing import Any

from nbconvert.exporters.exporter import Exporter
from nbformat import NotebookNode
from traitlets import Bool, default


class _PlainExporter(Exporter):
    suffix = ""
    prune = Bool(False, help="Keep only what the answers and charts depend on.").tag(config=True)

    @default("file_extension")
    def _default_extension(self) -> str:
        return self.suffix

    def from_notebook_node(  # type: ignore[override]
        self, nb: NotebookNode, resources: Any = None, **_: Any
    ) -> tuple[str, dict[str, Any]]:
        from .exporting import Export

        notebook, resources = super().from_notebook_node(nb, resources)
        metadata = resources["metadata"]
        folder = Path(metadata.get("path") or ".")
        name = resources.get("unique_key") or metadata["name"]
        # A notebook that nbconvert writes must not take its input's place.
        resources["output_suffix"] = ".export" if self.suffix == ".ipynb" else ""
        export = Export(notebook, folder, folder / f"{Path(name).name}{self.suffix}")
        rendering, report = export.make(prune=self.prune)
        for warning in report.warnings:
            self.log.warning("%s", warning)
        resources["outputs"] = rendering.images
        return rendering.content.decode(), resources


class NotebookExporter(_PlainExporter):
    suffix, output_mimetype = ".ipynb", "application/x-ipynb+json"
    export_from_notebook = "Notebook without the agent"


class ScriptExporter(_PlainExporter):
    suffix, output_mimetype = ".py", "text/x-python"
    export_from_notebook = "Script without the agent"


class PageExporter(_PlainExporter):
    suffix, output_mimetype = ".html", "text/html"
    export_from_notebook = "HTML that works offline"


class MarkdownExporter(_PlainExporter):
    suffix, output_mimetype = ".md", "text/markdown"
    export_from_notebook = "Markdown without the agent"
