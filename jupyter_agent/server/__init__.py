"""The Jupyter Server extension. See docs/api.md.

Every server start imports this, so a route imports what it needs when it is first called.
"""

import asyncio
import re
from typing import Any

from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join

from .handler import API_PATH, UnknownHandler
from .setup_routes import HandOverHandler, ModelTestHandler, SettingsHandler


def _load_jupyter_server_extension(app: ServerApp) -> None:
    base = re.escape(url_path_join(app.base_url, API_PATH))
    routes: list[Any] = [
        (f"{base}/settings", SettingsHandler, {"saving": asyncio.Lock()}),
        (f"{base}/models/test", ModelTestHandler),
        (f"{base}/kernels/([^/]+)/settings", HandOverHandler),
        (f"{base}/.*", UnknownHandler),
    ]
    app.web_app.add_handlers(".*$", routes)
