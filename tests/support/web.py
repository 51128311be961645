"""Sites on loopback, and the web's tools called as the loop calls them."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import psutil

from jupyter_agent.agent.approvals import Approvals
from jupyter_agent.agent.dispatch import dispatch
from jupyter_agent.agent.interrupts import Interrupts
from jupyter_agent.agent.messages import ToolCall
from jupyter_agent.agent.questions import Answer, Dialogue
from jupyter_agent.agent.rules import parse_rules
from jupyter_agent.agent.tool import ToolCollection, ToolContext
from jupyter_agent.analyst.kernel.executor import ShellExecutor
from jupyter_agent.analyst.tools.load_data import LoadDataTool
from jupyter_agent.base.settings import Settings
from jupyter_agent.features.web.kit import WebKit

from .replies import Raw, Reply, call

SALES = """<title>Sales</title><h1>Sales</h1><table><tr><th>city<th>sold
<tr><td>Zürich<td>1,200<tr><td>Oslo<td>3,400</table>"""


class Site(ThreadingHTTPServer):
    """A page is HTML, a Raw, or a function that answers through the handler."""

    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.place = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.place}"
        self.pages, self.asked, self.connections = {}, [], 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, page, path=None):
        path = path or f"/page{len(self.pages)}"
        self.pages[path] = page
        return self.url + path

    def verify_request(self, request, client_address):
        self.connections += 1
        return True

    def handle_error(self, request, client_address):
        """A client that hangs up is no fault."""

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.asked.append(self)
        page = self.server.pages.get(self.path.partition("?")[0], Raw(404, "Nothing here."))
        if callable(page):
            return page(self)
        page = page if isinstance(page, Raw) else Raw(200, page)
        self.begin(page.status, page.headers)
        self.wfile.write(page.body if isinstance(page.body, bytes) else page.body.encode())

    def do_CONNECT(self):
        self.do_GET()

    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.do_GET()

    def begin(self, status=200, headers=None):
        self.send_response(status)
        for name, value in ({"content-type": "text/html; charset=utf-8"} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()


def redirect(url):
    return Raw(302, "", {"location": url})


def attachment(name, body):
    return Raw(200, body, {"content-disposition": f'attachment; filename="{name}"'})


def endless(piece=b"<p>" + b"On and on. " * 400, status=200, headers=None):
    def answer(handler):
        handler.begin(status, headers)
        while True:
            handler.wfile.write(piece)

    return answer


def silent(handler):
    handler.rfile.read(1)


def calls(name, /, **arguments):
    return Reply(calls=(call(name, **arguments),))


def ref(text, words):
    """The reference of the first element whose mark has these words."""
    return re.search(rf"\[(e\d+) [^\]\[]*{re.escape(words)}", text)[1]


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    return list(filter(is_alive, processes))


class Web:
    """`answers` are the user's choices, in turn. Later questions are refused."""

    def __init__(self):
        executor = ShellExecutor()
        self.variables = executor.variables
        self.kit, self.grants = WebKit(LoadDataTool(executor, executor.variables)), set()

    def begin(self, *answers, **settings):
        self.kit.end(stopped=False)
        self.answers, self.questions, self.events = list(answers), [], []
        chosen, interrupts = Settings(**settings), Interrupts()
        dialogue = Dialogue(self._respond, self.events.append, interrupts)
        approvals = Approvals(chosen.approve, parse_rules(chosen.rules, ()), dialogue, self.grants)
        self.context = ToolContext(self.events.append, interrupts, chosen.timeout, approvals)
        run = SimpleNamespace(prompt="", settings=chosen, approvals=approvals, is_small=False)
        self.tools = ToolCollection(self.kit.begin(run))
        return self

    def call(self, name, **arguments):
        with self.context.interrupts.listening():
            return dispatch(self.tools, ToolCall("", name, json.dumps(arguments)), self.context)

    def fetch(self, url, **arguments):
        return self.call("fetch_page", url=url, **arguments)

    def browse(self, action, target="", value=""):
        return self.call("browser", action=action, target=target, value=value)

    def _respond(self, question):
        self.questions.append(f"{question.text}\n{question.code}")
        answer = self.answers.pop(0) if self.answers else "refuse"
        return Answer(answer) if isinstance(answer, str) else answer
