"""Reading servers from `mcpServers` JSON, as other MCP clients write it, and finding their keys."""

import ipaddress
import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from shutil import which
from typing import Any
from urllib.parse import unquote, urlsplit

from ...base import project
from ...base.errors import AgentError
from ...base.secrets import MASK, MIN_CHARACTERS, find_secrets, remember, secrets_in
from ...base.settings import Settings

_ASSIGNMENT = re.compile(r"([\w-]+)(?:=|: ?)((?:Bearer |Basic )?[^&;\s/][^&;\s]*)")
_TRANSPORTS = {"stdio": "stdio", "sse": "sse", "http": "http", "streamablehttp": "http"}
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class BadEntryError(Exception):
    """The message quotes no value, as that may be a key."""


@dataclass(frozen=True)
class Entry:
    """One server, with its variables filled in."""

    name: str
    #: The file or the command that declared it.
    source: str
    transport: str
    #: The program or the host as the user wrote it, which is safe to show.
    label: str
    is_disabled: bool = False
    folder: str = ""
    command: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def is_remote(self) -> bool:
        host = urlsplit(self.url).hostname or "localhost"
        try:
            return not ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host != "localhost"


def user_file() -> Path:
    return project.user_folder() / "mcp.json"


def user_servers_folder() -> Path:
    """Not the notebook's, where `python -m` or `npx` would run a downloaded project's code."""
    return project.user_folder() / "mcp_servers"


def read_entries(settings: Settings) -> tuple[dict[str, Entry], list[str]]:
    """The servers by name, and what is wrong with the others. The project's entries win."""
    entries, problems = _read(user_file(), user_servers_folder())
    try:
        path = project.project_root() / project.SERVERS
        if not path.is_file():
            return entries, problems
        is_trusted = project.trusts_servers(settings)
    except FileNotFoundError:  # The working folder is gone.
        return entries, problems
    except (AgentError, OSError) as error:
        return entries, [*problems, f"The project's MCP servers were not read. {error}"]
    if not is_trusted:
        why = "has changed since you trusted it" if project.is_trusted(settings) else "is new"
        problem = f"{path} {why}, so its MCP servers were not started. {project.HOW_TO_TRUST}"
        return entries, [*problems, problem]
    more, more_problems = _read(path, path.parent)
    return entries | more, problems + more_problems


def _read(path: Path, folder: Path) -> tuple[dict[str, Entry], list[str]]:
    try:
        document = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}, []
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        return {}, [f"{place}: it is not valid JSON ({error.msg}), so its servers are not used."]
    except (OSError, ValueError, RecursionError) as error:
        return {}, [f"{path} can't be read: {getattr(error, 'strerror', 'it is not UTF-8 JSON')}."]
    declared = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(declared, dict):
        return {}, [f'{path} must have the form {{"mcpServers": {{"NAME": {{...}}}}}}.']
    entries, problems = {}, []
    for name, fields in declared.items():
        try:
            entries[name] = parse_entry(name, fields, str(path), folder)
        except BadEntryError as error:
            problems.append(f"{path}, server {name!r}: {error}")
    return entries, problems


def parse_entry(name: str, fields: Any, source: str, folder: Path) -> Entry:
    if not isinstance(fields, dict) or ("command" in fields) == ("url" in fields):
        raise BadEntryError('it needs either a "command" or a "url".')
    reader = _Fields(fields)
    transport = _transport(fields, str(fields.get("url")))
    if transport == "stdio":
        label = os.path.basename(str(fields["command"]).partition(" -")[0])
    else:
        label = re.split("[/?#]", str(fields["url"]).split("://")[-1])[0].rpartition("@")[2]
    if fields.get("disabled") is True:  # Its variables need not be set.
        return Entry(name, source, transport, label, is_disabled=True)
    if transport == "stdio":
        command = (os.path.expanduser(reader.text("command")), *reader.texts("args"))
        env = reader.mapping("env")
        folder /= os.path.expanduser(reader.text("cwd")) if fields.get("cwd") else ""
        if " " in command[0] and not (os.path.exists(folder / command[0]) or which(command[0])):
            raise BadEntryError('"command" names no program. Its arguments belong in "args".')
        secrets = _remember_secrets(reader.variables, env, command)
        return Entry(
            name, source, transport, label, False, str(folder), command, env, secrets=secrets
        )
    url, headers = _checked_url(reader.text("url")), reader.mapping("headers")
    headers = {header: value.strip() for header, value in headers.items()}
    for header, value in headers.items():
        if not re.fullmatch(r"[\w-]+", header, re.ASCII) or not re.fullmatch("[ -~]*", value):
            raise BadEntryError(f"the header {header!r} must be one line of ASCII.")
    secrets = _remember_secrets(reader.variables, headers, [url])
    transport = _transport(fields, url)  # Its ending may have come from a variable.
    return Entry(name, source, transport, label, url=url, headers=headers, secrets=secrets)


def _transport(fields: dict[str, Any], url: str) -> str:
    is_program = "command" in fields
    if "type" not in fields:
        is_sse = re.search(r"/sse/?(\?|$)", url)
        return "stdio" if is_program else "sse" if is_sse else "http"
    transport = _TRANSPORTS.get(re.sub("[-_]", "", str(fields["type"]).lower()))
    if transport is None or (transport == "stdio") != is_program:
        raise BadEntryError('"type" must be "stdio" with a command, or "http" or "sse" with a url.')
    return transport


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise BadEntryError('"url" must be an address such as https://host/mcp.')


def _remember_secrets(
    variables: Mapping[str, str], named: Mapping[str, str], words: Sequence[str]
) -> frozenset[str]:
    """Find a server's keys, and remember them so that they are masked wherever they turn up.

    `named` is the server's environment or headers, and `words` its command line or address.
    """
    texts = [*words, *named.values()]
    pairs = [*variables.items(), *named.items()]
    # In `--no-auth --read-only`, the second is no value of the first.
    flags = (pair for pair in pairwise(words) if re.fullmatch(r"-[\w-]+", pair[0]))
    pairs += [(flag, value) for flag, value in flags if not value.startswith("--")]
    pairs += [pair for text in texts for pair in _ASSIGNMENT.findall(text)]
    found = {one for name, value in pairs for one in secrets_in({name: value}, are_settings=True)}
    # The user has kept these out of the file, whatever they are called.
    found |= {one for value in variables.values() for one in secrets_in({"key": value})}
    found |= {text[start:end] for text in texts for start, end in find_secrets(text)}
    found = {re.sub(r"(?i)^(bearer|basic|token) +", "", value.strip()) for value in found}
    forms = found | set(map(unquote, found))
    secrets = frozenset(text for text in forms if len(text) >= MIN_CHARACTERS)
    remember(secrets)
    return secrets


def mask_keys(secrets: Collection[str], text: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


class _Fields:
    """An entry's values, checked and with `${NAME}` and `${NAME:-default}` filled in."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        #: The variables that were filled in.
        self.variables: dict[str, str] = {}

    def text(self, key: str) -> str:
        value = self._fields[key]
        if not isinstance(value, str) or not (filled := self._filled(key, value).strip()):
            raise BadEntryError(f'"{key}" must be text, and not empty.')
        return filled

    def texts(self, key: str) -> list[str]:
        values = self._fields.get(key) or []
        if not isinstance(values, list):
            raise BadEntryError(f'"{key}" must be a list, such as ["--port", "80"].')
        return [self._filled(key, value) for value in values]

    def mapping(self, key: str) -> dict[str, str]:
        values = self._fields.get(key) or {}
        if not isinstance(values, dict):
            raise BadEntryError(f'"{key}" must be an object, such as {{"NAME": "value"}}.')
        return {name: self._filled(key, value) for name, value in values.items()}

    def _filled(self, key: str, value: object) -> str:
        if not isinstance(value, str | int | float):
            raise BadEntryError(f'each value in "{key}" must be text or a number.')
        return _VARIABLE.sub(self._value, value if isinstance(value, str) else json.dumps(value))

    def _value(self, found: re.Match[str]) -> str:
        name, default = found[1], found[2]
        if name == "workspaceFolder":
            return str(project.project_root())
        value = os.environ.get(name) if default is None else os.environ.get(name) or default
        if value is None:
            raise BadEntryError(f"the variable {name} is not set in the kernel's environment.")
        self.variables[name] = value
        return value
