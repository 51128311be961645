"""`%agent mcp`: the servers and their state, and connecting and disconnecting them."""

import os
import shlex
from pathlib import Path

from ...analyst.kit import CommandHost
from ...base.errors import AgentError, UsageError
from ...base.secrets import masked
from ...base.text import counted
from .config import BadEntryError, Entry, parse_entry, user_file
from .schemas import tool_name
from .servers import Server, Servers, disconnect, sdk_problem, wait

USAGE = "%agent mcp [connect [NAME [URL | COMMAND...]] | disconnect [NAME] | tools [NAME]]"


def mcp_command(line: str, host: CommandHost, servers: Servers) -> None:
    action, name, target = _parse(line)
    host.refuse_if_running()
    settings = host.settings()
    if not settings.mcp:
        servers.keep_only([])
        raise UsageError("MCP servers are off. To use them: %config JupyterAgent.mcp = True")
    if target:
        servers.added[name] = _entry(name, target)
    declared, problems = servers.declared(settings)
    servers.keep_only(declared)
    if name and name not in servers.by_name:
        known = f"There are: {', '.join(servers.by_name)}." if declared else _where_to_declare()
        raise UsageError("\n".join([f"No MCP server is called {name!r}. {known}", *problems]))
    chosen = [servers.by_name[name]] if name else declared
    is_local = settings.privacy == "local"
    try:
        if action == "disconnect":
            servers.switched_off |= {server.entry.name for server in chosen}
            disconnect(chosen)
        elif action == "connect":
            servers.switched_off -= {server.entry.name for server in chosen}
            _connect([s for s in chosen if servers.is_on(s) and not _is_barred(s, is_local)])
        else:
            for server in chosen:
                server.check(_never)
    except KeyboardInterrupt:
        disconnect(server for server in chosen if server.is_starting)
        raise AgentError("Stopped.") from None
    lines = [] if declared or problems else [f"There are no MCP servers. {_where_to_declare()}"]
    for server in chosen:
        entry, state = server.entry, _state(server, servers, is_local)
        lines.append(f"{entry.name} ({entry.transport}, {entry.label}): {state}")
        if action == "tools":
            lines += [f"  {tool_name(entry.name, tool['name'])}" for tool in server.tools or ()]
    print(masked("\n".join([*lines, *problems])))


def _parse(line: str) -> tuple[str, str, list[str]]:
    try:
        words = shlex.split(line, posix=os.name == "posix")
    except ValueError as error:
        raise UsageError(f"{error}. Usage: {USAGE}") from None
    action, name = [*words, "", ""][:2]
    is_known = action in ("", "connect", "disconnect", "tools")
    if not is_known or (words[2:] and (action != "connect" or not name)) or "://" in name:
        raise UsageError(f"Usage: {USAGE}")
    return action, name, words[2:]


def _entry(name: str, target: list[str]) -> Entry:
    first, *rest = target
    if "://" in first and rest:
        raise UsageError(f"Nothing may follow the address. Headers belong in {user_file()}.")
    fields = {"url": first} if "://" in first else {"command": first, "args": rest}
    try:
        return parse_entry(name, fields, "%agent mcp", Path.cwd())
    except BadEntryError as error:
        raise UsageError(f"The MCP server {name} can't be added: {error}") from None


def _connect(servers: list[Server]) -> None:
    for server in servers:
        server.check(_never)
        server.start()
    wait(lambda: not any(server.is_starting for server in servers), _never)


def _state(server: Server, servers: Servers, is_local: bool) -> str:
    if server.entry.is_disabled:
        return f"disabled in {server.entry.source}"
    if not servers.is_on(server):
        return "disconnected"
    if _is_barred(server, is_local):
        return "not used, as privacy is local"
    if server.is_connected:
        return f"connected, {counted(len(server.tools or ()), 'tool')}"
    if server.is_starting:
        return "starting"
    if problem := sdk_problem():
        return f"can't connect. {problem}"
    return f"failed. {server.failure}" if server.failure else "connects when it is needed"


def _is_barred(server: Server, is_local: bool) -> bool:
    return is_local and server.entry.is_remote


def _where_to_declare() -> str:
    return f"Declare one in {user_file()}, or run %agent mcp connect NAME URL."


def _never() -> bool:
    """Outside a run, an interrupt is raised where it comes."""
    return False
