"""The run view as ipywidgets.

Its buttons are drawn by our extension: a widget's click would wait behind the busy kernel.
"""

import ipywidgets


class RunView:
    def __init__(self, parts: list[str]) -> None:
        self._layout = ipywidgets.Layout(margin="0", width="100%")
        self._parts = [ipywidgets.HTML(part, layout=self._layout) for part in parts]
        self._box = ipywidgets.VBox(self._parts, layout=self._layout)
        self.model_id: str = self._box.model_id

    def show(self, parts: list[str]) -> None:
        for widget, html in zip(self._parts, parts, strict=True):
            widget.value = html

    def close(self) -> None:
        for widget in (self._box, *self._parts, *(p.style for p in self._parts), self._layout):
            widget.close()
