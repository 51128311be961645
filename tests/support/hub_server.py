"""A stand-in for the model hub, on loopback."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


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
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that hangs up is no fault."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        hub = self.server
        repo, name = re.fullmatch(
            r"(?:/api/models)?/(.+)/(?:tree|resolve)/main/?(.*)", self.path
        ).groups()
        if repo not in hub.repos:
            return self.send_error(403)
        if not name:
            listing = [_entry(path, data) for path, data in hub.repos[repo].items()]
            return self._send(200, json.dumps(listing).encode())
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("range", ""))
        start = int(asked[1]) if asked and hub.honours_ranges else 0
        hub.starts.append(start)
        data = hub.repos[repo][name]
        data = data[::-1] if hub.damages else data
        trouble = hub.troubles.pop(0) if hub.troubles else {"end": hub.breaks_at}
        if "status" in trouble:
            return self.send_error(trouble["status"])
        self._send(206 if start else 200, data[start : trouble["end"]], len(data) - start)

    def _send(self, status, data, promised=None):
        self.send_response(status)
        self.send_header("content-length", str(promised or len(data)))
        self.end_headers()
        self.wfile.write(data)


def _entry(path, data):
    lfs = {"oid": hashlib.sha256(data).hexdigest()}
    return {"type": "file", "path": path, "size": len(data), "lfs": lfs}
