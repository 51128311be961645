"""Pictures: small ones for the file, and smaller ones for the model."""

import base64
import io
from collections.abc import Iterable
from typing import Any

MODELS_LONGEST_SIDE = 768
PICTURES_PER_STEP = 4


def compact_png(image: Any) -> bytes:
    """A chart has few colours, and a palette makes its file a third of the size."""
    from PIL import Image

    return _png(
        _on_white(image).quantize(method=Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    )


def for_the_model(outputs: Iterable[dict[str, Any]]) -> tuple[bytes, ...]:
    bundles = (output.get("data", {}) for output in outputs)
    found = [
        image for data in bundles if (image := data.get("image/png") or data.get("image/jpeg"))
    ]
    return tuple(filter(None, map(_downscaled, found[-PICTURES_PER_STEP:])))


def _downscaled(encoded: str) -> bytes | None:
    from PIL import Image

    try:
        image = _on_white(Image.open(io.BytesIO(base64.b64decode(encoded))))
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    image.thumbnail((MODELS_LONGEST_SIDE, MODELS_LONGEST_SIDE))
    return _png(image)


def _on_white(image: Any) -> Any:
    from PIL import Image

    page = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(page, image.convert("RGBA")).convert("RGB")


def _png(image: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()
