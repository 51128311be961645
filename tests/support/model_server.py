"""A model server on loopback that replies from a script."""

import json
import re
import select
import socket
import struct
import threading
import uuid
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import claude, streams, strict
from .replies import Raw, Reply, error

CHARACTERS_PER_TOKEN = 4


class ModelServer(ThreadingHTTPServer):
    """Behaves as `provider` does, and refuses what it would. Refusals are kept in `refused`.

    A line of the script is a Reply, a Raw, plain text, or a function from the request to one.
    """

    daemon_threads = True

    def __init__(self, provider=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.provider = provider
        # Ports are used again, and what a client learnt of one test's server must not carry over.
        self.prefix = f"/{uuid.uuid4().hex[:8]}"
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}/v1"
        self.lines = deque()
        #: Answers every request once the script has run out.
        self.otherwise = error(400, "The script has no more lines.")
        #: What GET and Ollama's /api/show answer, by path.
        self.pages = {"/v1/models": {"data": [{"id": "scripted"}]}}
        #: The tokens that it holds.
        self.window = None
        #: The tokens that it allows in a minute.
        self.rate_limit = None
        self.apis = {"chat", "responses", "messages"}
        self.cache = claude.Cache(tokens_in)
        self.requests, self.paths, self.headers, self.refused = [], [], [], []
        #: Refusals of signed thinking whose history was edited. A client can only try again.
        self.stale = []
        self.waiting, self.hung_up = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *lines):
        self.lines.extend(lines)

    def be_small(self):
        """Reports three billion parameters, and takes what llama.cpp's server takes."""
        self.provider = "embedded"
        self.pages["/v1/models"]["data"][0]["meta"] = {"n_params": 3_000_000_000}

    def sent(self, index=-1):
        """All the text of a request's messages."""
        body = self.requests[index]
        return "\n".join(_strings([body.get("system"), body.get("messages") or body["input"]]))

    def results(self, index=-1):
        """Without the marks that say that they are data."""
        texts = [m["content"] for m in self.requests[index]["messages"] if m["role"] == "tool"]
        return [re.sub(r"<untrusted_data>\n|\n</untrusted_data>", "", text) for text in texts]

    def offered(self, index=-1):
        """A request's tools, by name."""
        tools = self.requests[index].get("tools", ())
        return {tool["function"]["name"]: tool["function"] for tool in tools}

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that hangs up is no fault."""

    def next_line(self, body, api, headers):
        if api not in self.apis:
            return error(404, "Not found.")
        if fault := next(strict.faults_of(self.provider, body, api, headers), None):
            (self.stale if claude.STALE in fault else self.refused).append(fault)
            return strict.refusal(self.provider, fault, api)
        if self.rate_limit and tokens_in(body) > self.rate_limit:
            return strict.over_rate_limit(self.rate_limit, tokens_in(body))
        if self.window and tokens_in(body) > self.window:
            message = f"This model's maximum context length is {self.window} tokens."
            return error(400, message, "context_length_exceeded")
        line = self.lines.popleft() if self.lines else self.otherwise
        line = line(body) if callable(line) else line
        return Reply(line) if isinstance(line, str) else line


def tokens_in(body):
    text = json.dumps(body, ensure_ascii=False)
    text = re.sub(r'data:image[^"]+|image/\w+", "data": "[^"]+', "#" * 2000, text)
    return len(text) // CHARACTERS_PER_TOKEN


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.headers.append(self.headers)
        page = self.server.pages.get(
            self.path.removeprefix(self.server.prefix), error(404, "Not found.")
        )
        self._send(page if isinstance(page, Raw) else Raw(200, page))

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.endswith("/api/show"):
            return self.do_GET()
        server.requests.append(body)
        server.paths.append(self.path.removeprefix(server.prefix))
        server.headers.append(self.headers)
        api = strict.api_at(self.path)
        line = server.next_line(body, api, self.headers)
        if isinstance(line, Raw):
            return self._send(line)
        written = len(line.text + str(line.calls)) // CHARACTERS_PER_TOKEN + 1
        serial = len(server.requests)
        if api == "messages":
            prompt, cached, stored = (0, 0, 0) if line.tokens else server.cache.use(body)
            tokens = line.tokens or (prompt, cached, written)
            events = claude.events(line, server.provider, serial, tokens, body, stored)
        else:
            write = streams.responses_events if api == "responses" else streams.chat_events
            tokens = line.tokens or (tokens_in(body), 0, written)
            events = write(line, server.provider, serial, tokens)
        self._stream(line, events)

    def _send(self, raw):
        body = raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(raw.status)
        headers = {"content-type": "application/json", "content-length": len(body), **raw.headers}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, reply, events):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        # The events from here on only say that the reply is whole.
        ending = next(
            i
            for i, e in enumerate(events)
            if re.search("(finish|stop)_reason|'status': '(in)?comp", str(e))
        )
        pause = int(ending * reply.fault_at) if reply.fault else ending
        with suppress(OSError):
            for event in events[:pause]:
                self._chunk(streams.as_bytes(event))
            if reply.fault:
                return self._fail(reply.fault)
            if reply.hold and not self._wait(reply.hold):
                return
            for event in events[pause:]:
                self._chunk(streams.as_bytes(event))
            self._chunk(b"")

    def _fail(self, fault):
        self.close_connection = True
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            socket.close(self.connection.detach())
        elif fault == "stall":
            self._wait(threading.Event())
        else:
            if fault == "garbage":
                self._chunk(b'data: {"choices": [{"del\x00\xff\n\n')
            self._chunk(b"")

    def _wait(self, release):
        """Returns False if the client hangs up first."""
        self.server.waiting.set()
        while not release.wait(0.01):
            if select.select([self.connection], [], [], 0)[0]:
                self.server.hung_up.set()
                self.close_connection = True
                return False
        return True

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
