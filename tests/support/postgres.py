"""A PostgreSQL server of our own, on loopback, that asks for a password."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    assert found, "These tests need PostgreSQL. On Debian: apt-get install postgresql"
    return Path(found).resolve().parent


class Postgres:
    def __init__(self):
        self.port, self.password = free_port(), secrets.token_hex(8)
        self.url = f"postgresql+psycopg://analyst:{self.password}@127.0.0.1:{self.port}/postgres"
        # It refuses to run as root, and nobody else may enter pytest's folders.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp())
        (self._folder / "password").write_text(self.password)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--no-sync", "-Uanalyst", "-Ascram-sha-256", "--pwfile=password")
        options = f"-F -h 127.0.0.1 -p {self.port} -k ''"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def close(self):
        self._run("pg_ctl", "stop", "--mode=immediate")
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [_programs() / program, "--pgdata=data", *arguments]
        done = subprocess.run(
            command, cwd=self._folder, user=self._user, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
