"""Commands and addresses as effects, spelled alike by the source check and by the hook."""

import os
import re
import shlex
from collections.abc import Sequence
from urllib.parse import urlsplit

from ..agent.effects import Effect, EffectKind

#: Stands for the part of a text that is known only once the code runs.
HOLE = "…"

_INSTALL = re.compile(
    r"(?:^|[\s/\\;&|(])(?:pip[\d.]*|pipx|uv|conda|mamba|micromamba|poetry|pixi|apt|apt-get|brew"
    r"|dnf|yum|npm)(?:\.exe)?['\"]?(?:\s+(?:-\S+|pip|tool|env))*"
    r"\s+(?:install|uninstall|add|remove|update|upgrade|sync|create)\b"
)
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "sftp": 22, "ssh": 22}
_PORTS |= {"postgres": 5432, "postgresql": 5432, "mysql": 3306, "mssql": 1433, "mongodb": 27017}
_STORES = {"s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "hf", "hdfs", "r2"}


def running(command: str | Sequence[str]) -> Effect:
    if not isinstance(command, str):
        words = list(command)
        is_shell = len(words) == 3 and words[1] == "-c" and os.path.basename(words[0]) == "sh"
        quoted = (word if HOLE in word else shlex.quote(word) for word in words)
        command = words[2] if is_shell else " ".join(quoted)
    command = command.strip()
    kind: EffectKind = "install" if _INSTALL.search(command) else "process"
    return Effect(kind, command if command.strip(HOLE + " ") else "")


def connecting(host: object, port: object) -> Effect:
    name = (host.decode(errors="replace") if isinstance(host, bytes) else str(host)).lower()
    target = f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
    return Effect("network", "" if HOLE in target else target)


def fetching(url: str) -> Effect | None:
    """None for anything but the address of another program. A password is left out."""
    if not re.match(r"[\w+]+://", url):
        return None
    scheme = url.partition(":")[0].partition("+")[0].lower()
    if scheme in ("file", "sqlite", "duckdb", "memory", "local", "zip", "inproc"):
        return None
    try:
        parts = urlsplit(url.replace(HOLE, "{}"))
        host, port = parts.hostname, parts.port or _PORTS.get(scheme)
    except ValueError:
        return Effect("network")
    if not host or "{}" in host:
        return Effect("network")
    if scheme in _STORES or not port:
        return Effect("network", f"{scheme}://{host}")
    return connecting(host, port)


def fits(text: str, pattern: str) -> bool:
    """Whether filling the pattern's holes can give the text."""
    return re.fullmatch(".*".join(map(re.escape, pattern.split(HOLE))), text, re.S) is not None
