"""The Jupyter Server extension. See docs/api.md.

Every server start imports this, so a route imports what it needs when it is first called.
"""

import asyncio
import re
from typing import Any

from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join

from .a2a_routes import A2A, CARD_PATH, CardHandler, TasksHandler, is_enabled
from .export_route import ExportHandler, ExportQuestionHandler, Questions
from .handler import API_PATH, UnknownHandler
from .run_routes import AnswerHandler, EventsHandler, MessagesHandler, RunsHandler, StopHandler
from .runs import Runs
from .setup_routes import HandOverHandler, ModelTestHandler, SettingsHandler


def _load_jupyter_server_extension(app: ServerApp) -> None:
    base = re.escape(url_path_join(app.base_url, API_PATH))
    runs = {"runs": Runs(app.kernel_manager, app.log)}
    a2a = {"a2a": A2A(app, runs["runs"], is_enabled(app))}
    questions: dict[str, Questions] = {}
    routes: list[Any] = [
        (f"{base}/a2a", TasksHandler, runs | a2a),
        (f"{base}/settings", SettingsHandler, {"saving": asyncio.Lock()}),
        (f"{base}/models/test", ModelTestHandler),
        (f"{base}/kernels/([^/]+)/settings", HandOverHandler),
        (f"{base}/export", ExportHandler, {"writing": set(), "questions": questions}),
        (f"{base}/export/([^/]+)/question", ExportQuestionHandler, {"questions": questions}),
        (f"{base}/runs", RunsHandler, runs),
        (f"{base}/runs/([^/]+)/events", EventsHandler, runs),
        (f"{base}/runs/([^/]+)/answer", AnswerHandler, runs),
        (f"{base}/runs/([^/]+)/messages", MessagesHandler, runs),
        (f"{base}/runs/([^/]+)/stop", StopHandler, runs),
        (f"{base}/.*", UnknownHandler),
    ]
    if a2a["a2a"].is_enabled:  # Otherwise the address is left to other extensions.
        routes.append((re.escape(url_path_join(app.base_url, CARD_PATH)), CardHandler, a2a))
    app.web_app.add_handlers(".*$", routes)
