"""Logs each request to a model, in the process that makes it: its wait, status and tokens.

Every system is measured by this one file, underneath its client, and so on any endpoint.
It runs in the peers' environments too, and imports nothing of ours.
"""

import json
import re
import threading
import time
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def install(log: str) -> None:
    # Which of them `openai` uses depends on its version.
    for name in filter(find_spec, ("httpx", "httpx2")):
        _watch(import_module(name), log)


class _Call:
    def __init__(self, log: str) -> None:
        self.log, self.began, self.waited, self.body = log, time.time(), 0.0, bytearray()
        #: 0 if the server could not be reached, and None if it was given up on.
        self.status: int | None = None
        # What another thread waits for keeps no user waiting.
        self.blocks = threading.current_thread() is threading.main_thread()

    def wait_for(self, function: Any, *arguments: Any) -> Any:
        began = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            self.waited += (time.perf_counter() - began) * self.blocks

    def write(self) -> None:
        line = {"began": self.began, "waited": self.waited, "status": self.status}
        for name, other in (("input", b"prompt"), ("output", b"completion")):
            found = re.findall(rb'"(?:%s|%s)_tokens": *(\d+)' % (name.encode(), other), self.body)
            line[name] = int(found[-1]) if found else None
        with open(self.log, "a") as file:
            print(json.dumps(line), file=file)


def _watch(http: ModuleType, log: str) -> None:
    send, read = http.HTTPTransport.handle_request, http.Response.iter_bytes

    def handle_request(transport: Any, request: Any) -> Any:
        if request.method != "POST" or not request.url.path.endswith(("completions", "responses")):
            return send(transport, request)
        call = _Call(log)
        try:
            response = call.wait_for(send, transport, request)
        except BaseException as error:
            if isinstance(error, http.ConnectError | http.ConnectTimeout | http.ProxyError):
                call.status = 0
            call.write()
            raise
        call.status, response.extensions["metered"] = response.status_code, call
        return response

    def iter_bytes(response: Any, *arguments: Any, **options: Any) -> Iterator[bytes]:
        chunks = read(response, *arguments, **options)
        if (call := response.extensions.pop("metered", None)) is None:
            yield from chunks
            return
        try:
            while (chunk := call.wait_for(next, chunks, None)) is not None:
                call.body += chunk
                yield chunk
        finally:
            call.write()

    http.HTTPTransport.handle_request, http.Response.iter_bytes = handle_request, iter_bytes
