"""Finding the notebooks that this user's Jupyter servers have open."""

import json
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_server.serverapp import list_running_servers
from jupyter_server.utils import url_escape, url_path_join
from tornado.httpclient import AsyncHTTPClient, HTTPClientError, HTTPRequest

PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class OpenNotebook:
    path: Path
    session_id: str
    kernel_id: str
    #: The pages and other clients that are connected to its kernel.
    connections: int
    url: str
    headers: dict[str, str] = field(repr=False)

    def channels(self) -> HTTPRequest:
        url = url_path_join(self.url, "api/kernels", url_escape(self.kernel_id), "channels")
        url = f"ws{url.removeprefix('http')}?session_id={uuid.uuid4().hex}"
        return HTTPRequest(url, headers=self.headers)


async def open_notebooks(near: Path) -> tuple[list[OpenNotebook], list[str]]:
    """Also returns a line for each server that may have `near` open, and would not say."""
    found, faults = [], []
    for server in list_running_servers():
        root, url = Path(server["root_dir"]).resolve(), server["url"]
        headers = {"Authorization": f"token {server['token']}"} if server.get("token") else {}
        try:
            reply = await AsyncHTTPClient().fetch(
                url_path_join(url, "api/sessions"),
                headers=headers,
                request_timeout=PATIENCE_SECONDS,
                follow_redirects=False,
            )
            sessions = json.loads(reply.body)
        except ConnectionRefusedError:  # It was killed, and its file stayed.
            continue
        except (OSError, ValueError, HTTPClientError) as error:
            if near.is_relative_to(root):
                faults.append(
                    f"The Jupyter server at {url} doesn't say which notebooks it has open "
                    f"({error}), so its kernels are not used. Tell the user not to open this "
                    "notebook there meanwhile, or to start that server with a token."
                )
            continue
        for session in (one for one in sessions if one["type"] == "notebook"):
            path, kernel = (root / session["path"]).resolve(), session["kernel"]
            count = kernel.get("connections", 0)
            found.append(OpenNotebook(path, session["id"], kernel["id"], count, url, headers))
    return found, faults
