"""Who may call which route, with what path and how large a body; and the export route."""

import http.client
import json
import subprocess
import sys
from urllib.parse import urlsplit

import nbformat
import pytest
import requests
from nbformat.v4 import new_code_cell, new_notebook, new_output

from support.kernel import users_environment, wait_until
from support.server import Server

SETTINGS = "jupyter_agent:settings"
#: Each route, and what the authorizer must allow.
ROUTES = {
    ("GET", "settings"): [f"read {SETTINGS}"],
    ("PUT", "settings"): [f"write {SETTINGS}"],
    ("POST", "models/test"): [f"write {SETTINGS}"],
    ("POST", "kernels/x/settings"): ["execute kernels", f"read {SETTINGS}"],
    ("POST", "export"): ["read contents", "write contents"],
    ("GET", "export/x/question"): ["execute kernels"],
    ("POST", "export/x/question"): ["execute kernels"],
    ("POST", "runs"): ["execute kernels", f"read {SETTINGS}"],
    ("GET", "runs/x/events"): ["execute kernels"],
    ("POST", "runs/x/answer"): ["execute kernels"],
    ("POST", "runs/x/messages"): ["execute kernels"],
    ("POST", "runs/x/stop"): ["execute kernels"],
}
AUTHORIZER = """
from jupyter_server.auth import Authorizer

class AllBut(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return f"{action} {resource}" != handler.request.headers.get("Deny")

c.ServerApp.authorizer_class = AllBut
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    server = Server(folder, users_environment(), config=AUTHORIZER)
    for name in ("outside", "root-too", "root/.hidden", "root/work"):
        (folder / name).mkdir()
        write_notebook(folder / name / "sales.ipynb")
    (server.root / "way-out").symlink_to(folder / "outside")
    (server.root / "way-in").symlink_to(server.root / ".hidden")
    (server.root / "linked.ipynb").symlink_to(folder / "outside/sales.ipynb")
    yield server
    server.close()
    assert "Traceback" not in server.log.read_text()


def write_notebook(path, printed="42\n"):
    cell = new_code_cell("print(6 * 7)", outputs=[new_output("stream", text=printed)])
    cell.execution_count = 1
    nbformat.write(new_notebook(cells=[cell]), path)


def export(server, headers=None, **fields):
    body = {"path": "work/sales.ipynb", "format": "ipynb"} | fields
    return server.call("POST", "export", body, headers=headers)


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_a_route_needs_the_token_the_xsrf_header_and_the_authorizers_permission(
    server, method, path
):
    url, browser = f"{server.url}jupyter-agent/api/{path}", requests.Session()
    browser.trust_env = False
    for headers in ({}, {"Authorization": "token wrong"}):
        assert browser.request(method, url, headers=headers).status_code == 403
    browser.get(f"{server.url}login")
    xsrf = {"X-XSRFToken": browser.cookies["_xsrf"]}
    assert browser.request(method, url, headers=xsrf).status_code == 403

    browser.post(f"{server.url}login", {"password": server.token}, headers=xsrf)
    assert browser.request(method, url, headers=xsrf).status_code != 403
    assert (browser.request(method, url).status_code == 403) == (method != "GET")
    for denied in ROUTES[method, path]:
        assert server.call(method, path, headers={"Deny": denied}).status_code == 403


def test_routes_are_under_the_base_url_only(server):
    at_top = server.url.replace("/user/ada", "")
    assert server.http.get(f"{at_top}jupyter-agent/api/settings").status_code == 404
    assert "no such route" in server.call("GET", "setting").json()["message"]


@pytest.mark.parametrize(("method", "path"), ROUTES)
@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused_before_its_end(server, method, path, chunked):
    address = urlsplit(server.url)
    connection = http.client.HTTPConnection(address.netloc, timeout=60)
    connection.putrequest(method, f"{address.path}jupyter-agent/api/{path}")
    connection.putheader("Authorization", f"token {server.token}")
    connection.putheader(
        *(("Transfer-Encoding", "chunked") if chunked else ("Content-Length", 10**8))
    )
    size = (2048 if path.startswith("runs") else 64) * 1024 + 1
    connection.endheaders(b"%x\r\n%s" % (size, b" " * size) if chunked else None)
    reply = connection.getresponse()
    assert (reply.status, b"Send less" in reply.read()) == (413, True)
    connection.close()


@pytest.mark.parametrize(
    "path",
    [
        "../outside/sales.ipynb",
        "../root-too/sales.ipynb",
        "work/../../outside/sales.ipynb",
        "..\\outside\\sales.ipynb",
        "{folder}/outside/sales.ipynb",
        "{folder}/root/work/sales.ipynb",
        "C:/sales.ipynb",
        "way-out/sales.ipynb",
        "linked.ipynb",
        ".hidden/sales.ipynb",
        "way-in/sales.ipynb",
    ],
)
def test_a_path_outside_the_root_or_hidden_is_refused(server, path):
    path = path.format(folder=server.root.parent)
    before = {file: file.read_bytes() for file in server.root.parent.glob("**/*.ipynb")}
    replies = [
        export(server, path=path, output="copy.ipynb"),
        export(server, output=path, overwrite=True),
        server.call("POST", "runs", {"kernel": "x", "prompt": "Go.", "data": [path]}),
    ]
    assert [reply.status_code for reply in replies] == [403] * 3
    assert {file: file.read_bytes() for file in server.root.parent.glob("**/*.ipynb")} == before


def test_a_documents_pictures_dont_follow_a_link_out(server):
    (server.root / "report_files").symlink_to(server.root.parent / "outside")
    assert export(server, format="md", output="report.md").status_code == 403


@pytest.mark.parametrize(
    ("form", "name"), [("ipynb", "sales-export.ipynb"), ("py", "sales.py"), ("html", "sales.html")]
)
def test_an_export_goes_beside_its_notebook_and_overwrites_only_if_told(server, form, name):
    report, output = export(server, format=form).json(), server.root / "work" / name
    assert (report["path"], report["ok"]) == (f"work/{name}", True)
    assert report["text"].endswith(f"Saved work/{name}")
    assert "print" in output.read_text()
    output.write_text("Mine.")
    assert export(server, format=form).status_code == 409
    assert output.read_text() == "Mine."
    assert export(server, format=form, overwrite=True, prune=True).ok
    assert output.read_text() != "Mine."


@pytest.mark.parametrize(
    ("fields", "status", "advice"),
    [
        ({"output": "work/./sales.ipynb", "overwrite": True}, 400, "is the input"),
        ({"path": "none.ipynb"}, 404, "Save the notebook"),
        ({"path": "work/sales.ipynb/x"}, 400, "can't be used"),
        ({"path": "x" * 5000}, 400, "can't be used"),
        ({"path": "a\0b"}, 400, "no path"),
        ({"path": "notes.txt"}, 400, "notes.txt is not a valid notebook"),
        ({"format": "odt"}, 400, "one of ipynb, py"),
        ({"output": "sales.html"}, 400, "end in .ipynb"),
        ({"output": "none/sales.ipynb"}, 404, "no folder"),
    ],
)
def test_a_wrong_export_is_explained(server, fields, status, advice):
    (server.root / "notes.txt").write_text("Notes.")
    reply = export(server, **fields)
    assert (reply.status_code, advice in reply.json()["message"]) == (status, True), reply.text
    assert str(server.root) not in reply.text


def test_verifying_needs_permission_to_execute_and_reports_a_difference(server):
    write_notebook(server.root / "stale.ipynb", printed="41\n")
    options = {"path": "stale.ipynb", "verify": True}
    assert export(server, {"Deny": "execute kernels"}, **options).status_code == 403
    report = export(server, **options).json()
    assert (report["ok"], report["verdicts"][0]["status"]) == (False, "different")


def test_a_client_that_leaves_at_an_approval_ends_the_export(server):
    ran, address = server.root / "ran", urlsplit(server.url)
    cell = new_code_cell(f"import os\nos.system('touch {ran}');")
    nbformat.write(new_notebook(cells=[cell]), server.root / "risky.ipynb")
    body = {"path": "risky.ipynb", "format": "py", "verify": True, "id": "mine"}
    connection = http.client.HTTPConnection(address.netloc, timeout=60)
    path = f"{address.path}jupyter-agent/api/export"
    connection.request("POST", path, json.dumps(body), dict(server.http.headers))
    asked = wait_until(lambda: server.ok("GET", "export/mine/question"))
    assert "touch" in asked["text"]
    wrong = {"question": asked["question"] + 1, "allow": True}
    assert server.call("POST", "export/mine/question", wrong).status_code == 409
    connection.close()
    wait_until(lambda: export(server, path="risky.ipynb", format="py").ok)
    assert not ran.exists()


def test_loading_the_extension_imports_no_library():
    program = (
        "import sys, jupyter_server.serverapp; before = set(sys.modules)\n"
        "import jupyter_agent.hosts.server\n"
        "new = {name.split('.')[0] for name in set(sys.modules) - before}\n"
        "print(*new - set(sys.stdlib_module_names))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"jupyter_agent"]
