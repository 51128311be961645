"""A company's network on loopback: its proxy, and TLS from its own certificate authority."""

import base64
import os
import select
import socket
import ssl
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import trustme

from jupyter_agent.base.network import BUNDLE_VARIABLES


class Company:
    """Only the proxy knows the hosts under `.test`, so what reaches one went through it."""

    def __init__(self, monkeypatch, folder):
        self._patch, self._servers = monkeypatch, []
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name in BUNDLE_VARIABLES:
                monkeypatch.delenv(name)
        self._authority, self.bundle = trustme.CA(), str(folder / "company.pem")
        self._authority.cert_pem.write_to_path(self.bundle)
        #: The port on loopback behind each host.
        self.hosts = {}
        #: The hosts that the proxy was asked for.
        self.asked = []
        #: The "user:password" that the proxy demands.
        self.login = ""
        self.proxy = f"127.0.0.1:{self._start(_Proxy)}"

    def publish(self, url, host, scheme="https"):
        """The address at which the proxy offers the server at `url`."""
        parts = urlsplit(url)
        self.hosts[host] = self.secure(parts.port, host) if scheme == "https" else parts.port
        return parts._replace(scheme=scheme, netloc=host).geturl()

    def secure(self, port, name):
        """A port that speaks TLS as `name`, in front of this one."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert(name).configure_cert(tls)
        return self._start(_Front, tls=tls, behind=port)

    def use(self, variable="HTTPS_PROXY", scheme="http", login="", bundle="REQUESTS_CA_BUNDLE"):
        place = self.proxy
        if scheme == "https":
            place = f"127.0.0.1:{self.secure(int(place.partition(':')[2]), '127.0.0.1')}"
        self._patch.setenv(variable, f"{scheme}://{login}{'@' if login else ''}{place}")
        if bundle:
            self._patch.setenv(bundle, self.bundle)

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def _start(self, handler, **attributes):
        server = _Server(("127.0.0.1", 0), handler)
        vars(server).update(attributes, company=self)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._servers.append(server)
        return server.server_address[1]


class _Server(ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, request, client_address):
        """A client that hangs up, or refuses the certificate, is no fault."""


class _Front(StreamRequestHandler):
    def handle(self):
        with self.server.tls.wrap_socket(self.request, server_side=True) as client:
            _relay(client, self.server.behind)


class _Proxy(StreamRequestHandler):
    """Speaks SOCKS 5 or HTTP, as the client's first byte asks."""

    rbufsize = 0

    def handle(self):
        first = self.rfile.read(1)
        self._socks() if first == b"\x05" else self._http(first)

    def _port_of(self, host):
        self.server.company.asked.append(host)
        return self.server.company.hosts.get(host)

    def _field(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def _socks(self):
        login, methods = self.server.company.login, self._field()
        if login and 2 not in methods:
            return self.wfile.write(b"\x05\xff")
        self.wfile.write(b"\x05\x02" if login else b"\x05\x00")
        if login:
            self.rfile.read(1)
            if b":".join([self._field(), self._field()]).decode() != login:
                return self.wfile.write(b"\x01\x01")
            self.wfile.write(b"\x01\x00")
        assert self.rfile.read(4)[3] == 3, "The client must leave the look-up to the proxy."
        port = self._port_of(self._field().decode())
        self.rfile.read(2)
        self.wfile.write(b"\x05%c\x00\x01\0\0\0\0\0\0" % (0 if port else 2))
        if port:
            _relay(self.request, port)

    def _http(self, first):
        method, target, _ = (first + self.rfile.readline()).decode().split()
        headers = b"".join(iter(lambda: self.rfile.readline().lstrip(b"\r\n"), b""))
        if base64.b64encode(self.server.company.login.encode()) not in headers:
            return self._refuse("407 Proxy Authentication Required")
        parts = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if not (port := self._port_of(parts.hostname)):
            return self._refuse("403 Forbidden")
        if method == "CONNECT":
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return _relay(self.request, port)
        line = f"{method} {parts.path} HTTP/1.1\r\n".encode()
        _relay(self.request, port, line + headers + b"\r\n")

    def _refuse(self, status):
        self.wfile.write(f"HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n".encode())
        while self.rfile.read(65_536):  # To close on an unread body would reset the connection.
            pass


def _relay(client, port, start=b""):
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(start)
        while True:
            for source in select.select([client, server], [], [])[0]:
                if not (block := source.recv(65_536)):
                    return
                (server if source is client else client).sendall(block)
