"""What each known agent is started with, so that it has our tools and none of its own.

Each holds even where the user has allowed everything in the agent's own settings.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

#: The name under which an agent knows our MCP server.
SERVER = "kernel"
#: Every agent gets the server's address and token in these, so that no file need hold them.
URL_VARIABLE, TOKEN_VARIABLE = "KERNEL_MCP_URL", "KERNEL_MCP_BEARER"
#: An agent's limit for one call. We end a step ourselves, and an approval may take minutes.
_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Target:
    """Our server's address and tools, and the folder in which the agent starts."""

    url: str
    folder: Path
    tools: Sequence[str]


@dataclass(frozen=True)
class Launch:
    flags: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    #: By their paths in the working folder. Other kernels write the same text to the same path.
    files: Mapping[str, str] = field(default_factory=dict)
    #: The `_meta` of `session/new`, and the mode to set after it.
    meta: Mapping[str, Any] = field(default_factory=dict)
    mode: str = ""
    #: The above names our server already, because `session/new` can't give it a time limit.
    has_server: bool = False


def plain(target: Target) -> Launch:
    return Launch()


def claude(target: Target) -> Launch:
    options = {
        "tools": ["TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TodoWrite"],  # Its plan.
        "allowedTools": [f"mcp__{SERVER}"],
        "strictMcpConfig": True,
        "allowDangerouslySkipPermissions": False,
        "settings": {
            "disableAllHooks": True,
            "crossSessionInbound": "refuse",
            # Even with no tool to read, it would send a file that a prompt names as @/path.
            "permissions": {"deny": ["Read(//**)"]},
        },
    }
    env = {
        "ENABLE_TOOL_SEARCH": "false",
        "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
        "MCP_TOOL_TIMEOUT": str(_SECONDS * 1000),
        "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
        "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
    }
    return Launch(env=env, meta={"claudeCode": {"options": options}}, mode="default")


_CODEX_FEATURES = (
    "apps browser_use computer_use goals hooks image_generation memories multi_agent "
    "multi_agent_v2 plugins shell_snapshot shell_tool sleep_tool tool_suggest view_image"
)


def codex(target: Target) -> Launch:
    features = _CODEX_FEATURES.split()
    server = {
        "url": target.url,
        "bearer_token_env_var": TOKEN_VARIABLE,
        "required": True,
        "omit_tools_from": ["deferred", "code_mode"],
        "default_tools_approval_mode": "approve",
        "tool_timeout_sec": _SECONDS,
    }
    config = {
        "features": dict.fromkeys(features, False),
        "web_search": "disabled",
        "agents": {"enabled": False},
        "tools": {
            "update_plan": {"enabled": True},
            "experimental_request_user_input": {"enabled": False},
        },
        "skills": {"include_instructions": False},
        "projects": {str(target.folder): {"trust_level": "trusted"}},
        "mcp_servers": {SERVER: server},
    }
    # A second, unseen thread gets the first prompt to make a title, and reads only this file.
    off = ['web_search = "disabled"', "agents.enabled = false"]
    off += [f"features.{name} = false" for name in features]
    env = {
        "CODEX_CONFIG": json.dumps(config),
        "INITIAL_AGENT_MODE": "read-only",
        "CODEX_EXEC_SERVER_URL": "none",  # Its editor can't be removed, but then fails.
    }
    return Launch(env=env, files={".codex/config.toml": "\n".join(off)}, has_server=True)


def gemini(target: Target) -> Launch:
    # A rule for the whole server doesn't match when a tool is called, so each is named.
    ours = json.dumps([f"mcp_{SERVER}_{name}" for name in target.tools])
    policy = (
        '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 900\n'
        f'[[rule]]\ntoolName = {ours}\ndecision = "allow"\npriority = 999\n'
    )
    name = f"policy-{hashlib.sha256(policy.encode()).hexdigest()[:12]}.toml"
    server = {
        "httpUrl": f"${URL_VARIABLE}",
        "headers": {"Authorization": f"Bearer ${TOKEN_VARIABLE}"},
        "timeout": _SECONDS * 1000,
    }
    settings = {"hooksConfig": {"enabled": False}, "mcpServers": {SERVER: server}}
    path = str(target.folder / name)
    return Launch(
        flags=[
            *("--admin-policy", path, "--policy", path, "--approval-mode", "default"),
            *("--allowed-mcp-server-names", SERVER, "--extensions", "none"),
        ],
        env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        files={name: policy, ".gemini/settings.json": json.dumps(settings)},
        has_server=True,
    )


def copilot(target: Target) -> Launch:
    server = {
        "type": "http",
        "url": target.url,
        "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"},
        "tools": ["*"],
        "deferTools": "never",
        "timeout": _SECONDS * 1000,
    }
    flags = [
        *(f"--available-tools={SERVER}", f"--allow-tool={SERVER}"),
        *(f"--deny-tool={kind}" for kind in ("shell", "write", "url")),
        *("--disable-builtin-mcps", "--no-custom-instructions", "--no-ask-user"),
        "--no-remote-export",
        f"--additional-mcp-config={json.dumps({'mcpServers': {SERVER: server}})}",
    ]
    return Launch(flags, {"COPILOT_ALLOW_ALL": "false"}, has_server=True)


def opencode(target: Target) -> Launch:
    config: dict[str, Any] = {}
    with suppress(ValueError, TypeError):  # The user may name their provider there.
        config |= json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT", ""))
    permission = {"*": "deny", f"{SERVER}_*": "allow", "todowrite": "allow"}
    config |= {
        # An agent of our own, because the user's permissions for `build` would beat general ones.
        "default_agent": "notebook",
        "agent": {"notebook": {"mode": "primary", "permission": permission}},
        "experimental": {"mcp_timeout": _SECONDS * 1000},
        "share": "disabled",
    }
    # It always opens an HTTP port, which without a password is open to every user of the machine.
    env = {"OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe()}
    return Launch(env=env | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)})
