"""An image as MCP and ACP carry it. The kernel may need this where it has neither SDK."""

import base64


def encoded(image: bytes) -> dict[str, str]:
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return {"data": base64.b64encode(image).decode(), "mime_type": f"image/{kind}"}
