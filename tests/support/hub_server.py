"""A stand-in for the model hub, on loopback."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode


class HubServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        #: The bytes of each file of each repository.
        self.repos = {}
        #: Where each download began.
        self.starts = []
        #: No byte past this one is sent.
        self.breaks_at = None
        #: What the next downloads meet: a status, or the byte at which they break.
        self.troubles = []
        self.honours_ranges = True
        self.damages = False
        self.page_size = 1000
        #: The tokens that are valid, and the one that opens each gated repository.
        self.tokens, self.gated = set(), {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that hangs up is no fault."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        hub = self.server
        path, _, query = self.path.partition("?")
        repo, name = re.fullmatch(
            r"(?:/api/models)?/(.+)/(?:tree|resolve)/main/?(.*)", path
        ).groups()
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        if token and token not in hub.tokens:
            return self._send(401, b"Invalid credentials in Authorization header")
        if repo not in hub.repos:
            return self.send_error(403)
        if not name:  # Anyone may list a gated repository.
            return self._list(path, hub.repos[repo], dict(parse_qsl(query)))
        if hub.gated.get(repo, token) != token:
            return self._send(403 if token else 401, b"", headers={"X-Error-Code": "GatedRepo"})
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("range", ""))
        start = int(asked[1]) if asked and hub.honours_ranges else 0
        hub.starts.append(start)
        data = hub.repos[repo][name]
        data = data[::-1] if hub.damages else data
        trouble = hub.troubles.pop(0) if hub.troubles else {"end": hub.breaks_at}
        if "status" in trouble:
            return self.send_error(trouble["status"])
        self._send(206 if start else 200, data[start : trouble["end"]], len(data) - start)

    def _list(self, path, files, query):
        entries = [
            _entry(n, data) for n, data in files.items() if "/" not in n or "recursive" in query
        ]
        start = int(query.get("cursor", 0))
        end = start + self.server.page_size
        link = f'<{self.server.url}{path}?{urlencode(query | {"cursor": end})}>; rel="next"'
        headers = {"Link": link} if end < len(entries) else {}
        self._send(200, json.dumps(entries[start:end]).encode(), headers=headers)

    def _send(self, status, data, promised=None, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("content-length", str(promised or len(data)))
        self.end_headers()
        self.wfile.write(data)


def _entry(path, data):
    lfs = {"oid": hashlib.sha256(data).hexdigest()}
    return {"type": "file", "path": path, "size": len(data), "lfs": lfs}
