"""A figure's picture in a form that Word and PowerPoint take."""

import io
import re
from typing import NamedTuple

from PIL import Image

from .blocks import Figure

PIXELS_PER_INCH = 96
# The converter would read the file or the address that an SVG names.
_OUTSIDE = re.compile(r"""href\s*=\s*["'](?!#|data:)|<!ENTITY""")


class Picture(NamedTuple):
    file: io.BytesIO
    #: In inches, as the notebook showed it.
    width: float
    height: float

    def fitted(self, width: float, height: float, *, zoom: float = 1) -> tuple[float, float]:
        """Its size in this room, enlarged by `zoom` at most."""
        scale = min(width / self.width, height / self.height, zoom)
        return self.width * scale, self.height * scale


def picture_for_office(figure: Figure) -> Picture | None:
    """None if it has no picture, or a broken one."""
    if figure.image is None:
        return None
    mime, content = figure.image
    density = 1.0
    try:
        if mime == "image/svg+xml":
            import vl_convert

            if _OUTSIDE.search(svg := content.decode()):
                return None
            density = 2
            content = vl_convert.svg_to_png(svg, scale=density)
        image = Image.open(io.BytesIO(content))
        image.load()
        file = io.BytesIO(content)
        if image.format not in ("PNG", "JPEG"):
            image.convert("RGBA").save(file := io.BytesIO(), "PNG")
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    size = (figure.output or {}).get("metadata", {}).get(mime)
    if isinstance(size, dict) and isinstance(size.get("width"), int) and size["width"] > 0:
        density = image.width / size["width"]
    per_inch = PIXELS_PER_INCH * density
    return Picture(file, image.width / per_inch, image.height / per_inch)
