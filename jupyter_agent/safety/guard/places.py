"""Paths, commands and addresses as effects.

The source check and the audit hook both use these, so that they name an effect in the same way.
"""

import os
import re
import shlex
import sys
import tempfile
from collections.abc import Container, Iterator, Sequence
from urllib.parse import urlsplit

from ...agent.effects import Effect, EffectKind
from ...base.files import checksum

_CREDENTIALS = re.compile(
    r"""/(
        \.ssh/(?!known_hosts|.*\.pub$).+ | \.gnupg/.+ | id_(rsa|dsa|ecdsa|ed25519)
      | \.aws/(credentials|config|sso/.+) | \.azure/.+ | gcloud/.*(credentials|tokens).*
      | \.kube/config | \.docker/config\.json | gh/hosts\.yml | huggingface/(stored_)?tokens?
      | \.env(\.(?!example$|sample$|template$)[\w.]+)? | \.envrc | [._]netrc | \.?pgpass(\.conf)?
      | \.pg_service\.conf | \.my\.cnf | \.pypirc | \.npmrc | \.git-credentials | \.databrickscfg
      | \.s3cfg | \.boto | \.vault-token | \.snowflake/.+\.toml | kaggle\.json
      | (credentials|client_secret[^/]*|service[-_]account[^/]*)\.json | secrets\.(toml|ya?ml|json)
      | jupyter/runtime/.+ | (kernel|jpserver)-[\w-]+\.json | jupyter_cookie_secret
      | jupyter_(agent_|server_|lab_|notebook_)?config\.(py|json) | etc/shadow | proc/[^/]+/environ
    )$""",
    re.VERBOSE,
)
_CREDENTIAL_VARIABLES = (
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "NETRC",
    "PGPASSFILE",
)
_CACHES = ("~/.cache", "~/Library/Caches", "~/scikit_learn_data", "~/seaborn-data", "~/.keras")
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "MPLCONFIGDIR", "NUMBA_CACHE_DIR", "HF_HOME", "TORCH_HOME")


#: The checksum of each file that a step of this kernel made, as that step left it.
_written: dict[str, str] = {}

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


def remember_written(path: str) -> None:
    if os.path.isfile(path):
        _written[path] = checksum(path)


def is_unchanged_output(path: str) -> bool:
    """Whether a step made this file, and nobody has changed it since."""
    return path in _written and _written[path] == checksum(path)


class Places:
    """The folders that the run may write in, and the files that it has made."""

    def __init__(self, made: Container[str] = ()) -> None:
        try:
            self.working = os.getcwd()
        except FileNotFoundError:  # It was deleted under the kernel.
            self.working = tempfile.gettempdir()
        self._free = [os.path.realpath(path) for path in (self.working, tempfile.gettempdir())]
        if sys.platform == "darwin":
            self._free.append("/private/tmp")
        self.made = made

    def is_made(self, path: str) -> bool:
        return any(folder in self.made for folder in with_parents(path))

    def writing(self, path: str, *, replaces: bool = True) -> list[Effect]:
        if is_device(path):
            return []
        if self.is_made(path) or (replaces and is_unchanged_output(path)):
            return [Effect("create", path)]
        is_free = any(is_within(path, folder) for folder in self._free)
        effects = [] if is_free else [Effect("outside", path)]
        if os.path.lexists(path):
            effects.append(Effect("overwrite", path))
        return effects or [Effect("create", path)]


def reading(path: str) -> list[Effect]:
    """Both names count: a link called `.env` may lead anywhere, and any link may lead to one."""
    named = [os.environ.get(name) for name in _CREDENTIAL_VARIABLES]
    for name in (os.path.abspath(path), real := os.path.realpath(path)):
        if name in named or _CREDENTIALS.search(name.replace(os.sep, "/")):
            return [Effect("credentials", real)]
    return []


def entry(path: str) -> str:
    """Deleting or renaming a link acts on the link, so its last part isn't followed."""
    folder, name = os.path.split(path.rstrip(os.sep) or path)
    if name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)


def with_parents(path: str) -> Iterator[str]:
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_device(path: str) -> bool:
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return is_special or path.startswith("/proc/")  # Where /dev/stdout leads.


def is_cache(path: str) -> bool:
    folders = [*map(os.path.expanduser, _CACHES), *map(os.environ.get, _CACHE_VARIABLES)]
    return "__pycache__" in path or any(
        is_within(path, os.path.realpath(folder)) for folder in folders if folder
    )


def stamp(path: str) -> tuple[int, ...] | None:
    """Differs once the file has been written, replaced or removed."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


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
    """None unless the address is on the network. A password is left out."""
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
