"""A widget whose view, in our extension, sends it requests."""

from typing import Any

import ipywidgets
from traitlets import Dict, Unicode

Json = dict[str, Any]

_MODULE, _VERSION = "jupyter-data-agent", "1.0.0"


class AnsweringWidget(ipywidgets.DOMWidget):  # type: ignore[misc]
    _model_name = Unicode("AgentModel").tag(sync=True)
    _model_module = Unicode(_MODULE).tag(sync=True)
    _model_module_version = Unicode(_VERSION).tag(sync=True)
    _view_module = Unicode(_MODULE).tag(sync=True)
    _view_module_version = Unicode(_VERSION).tag(sync=True)
    #: All that a new view needs, so that it can be drawn while the kernel is busy.
    content = Dict().tag(sync=True)

    def __init__(self, content: Json) -> None:
        super().__init__(content=content)
        self.on_msg(self._receive)

    def answer(self, request: Json) -> Json:
        raise NotImplementedError

    def close(self) -> None:
        super().close()
        self.layout.close()

    def _receive(self, widget: object, request: Json, buffers: object) -> None:
        try:
            reply = self.answer(request)
        except Exception as error:  # Or it would go to a log that nobody reads.
            ours = type(error).__module__.startswith("jupyter_agent.")
            reply = {"error": str(error) if ours else f"{type(error).__name__}: {error}"}
        self.send({"id": request.get("id"), **reply})
