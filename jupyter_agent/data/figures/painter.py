"""Drawing Vega-Lite as PNG, in a process of its own.

vl-convert aborts its process on some input, and can't be interrupted. Neither may happen to a
kernel. The process takes a chart on each line of its input, and ends with that input.
"""

import base64
import io
import json
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from typing import Any, NamedTuple

from ...base.figure_text import insights_html
from .pictures import compact_png

#: Sharp on dense screens.
SCALE = 2
#: For a chart that fills its container, since a picture has none.
WIDTH = 640
MAX_SHARP_ROWS = 2000
MAX_PICTURE_BYTES = 100_000
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class PaintError(Exception):
    """The chart can't be drawn as a picture."""


class Picture(NamedTuple):
    #: As base64.
    png: str
    #: As it should be shown.
    width: int
    height: int

    def html(self, alt: str, insights: Sequence[str] = ()) -> str:
        """Neither JupyterLab nor nbconvert gives a plain image output its alt text."""
        source = f"data:image/png;base64,{self.png}"
        size = f'width="{self.width}" class="jp-agent-picture"'
        return f'<img alt="{escape(alt)}" {size} src="{source}">{insights_html(insights)}'


class Painter:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()

    def start(self) -> "subprocess.Popen[bytes]":
        """It needs a second or two, which can pass while the data is prepared."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # Out of reach of interrupts that are for other code.
                )
            return self._process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def draw(self, spec: dict[str, Any]) -> Picture:
        with self._lock:
            process = self.start()
            assert process.stdin
            assert process.stdout
            try:
                process.stdin.write(json.dumps(spec).encode() + b"\n")
                process.stdin.flush()
                reply = json.loads(process.stdout.readline())
            except BaseException as error:
                self.stop()  # Or the next chart would get this one's picture.
                if isinstance(error, OSError | ValueError):
                    raise PaintError("vl-convert failed on this chart.") from None
                raise
        if isinstance(reply, str):
            raise PaintError(reply)
        return Picture(*reply)


painter = Painter()


def _paint(spec: dict[str, Any]) -> Picture:
    import vl_convert
    from PIL import Image

    if spec.get("width") == "container":
        spec = spec | {"width": WIDTH}
    rows = sum(map(len, spec.get("datasets", {}).values()))
    for scale in (SCALE, 1) if rows <= MAX_SHARP_ROWS else (1,):
        drawn = Image.open(io.BytesIO(vl_convert.vegalite_to_png(drawable(spec), scale=scale)))
        png = compact_png(drawn)
        if len(png) <= MAX_PICTURE_BYTES:
            break
    return Picture(base64.b64encode(png).decode(), drawn.width // scale, drawn.height // scale)


def drawable(part: Any) -> Any:
    """Without the characters that SVG can't hold."""
    if isinstance(part, dict):
        return {drawable(key): drawable(value) for key, value in part.items()}
    if isinstance(part, list):
        return [drawable(item) for item in part]
    return _NOT_IN_XML.sub("\ufffd", part) if isinstance(part, str) else part


def _serve() -> None:
    _paint({"data": {"values": [{}]}, "mark": "point", "title": "Loads the fonts"})
    for line in sys.stdin.buffer:
        try:
            reply: object = _paint(json.loads(line))
        except Exception as error:
            reply = str(error)[:500]
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    _serve()
