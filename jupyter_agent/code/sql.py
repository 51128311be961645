"""What SQL statements read and change, judged by their words.

This is no parser. The text may be in any dialect, and may have holes for the parts that are known
only when the code runs.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MAX_STATEMENT_CHARACTERS = 300

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|(?P<token>'(?:[^']|'')*'|\$\$.*?\$\$|"[^"]*"|`[^`]*`|[\w…]+|\S)""", re.S
)
_ROW_VERBS = {"insert", "update", "delete", "merge"}
_VERBS = {*_ROW_VERBS, "replace", "upsert", "create", "drop", "alter", "truncate", "copy"}
_VERBS |= {"grant", "revoke", "rename", "import"}
_FILLERS = {"or", "replace", "ignore", "abort", "into", "from", "table", "view", "index", "if"}
_FILLERS |= {"not", "exists", "temp", "temporary", "global", "local", "unique", "only", "virtual"}
_FILLERS |= {"materialized", "overwrite", "schema", "macro", "sequence", "type", "function"}
_QUERY_VERBS = {"select", "with", "from", "describe", "show", "summarize", "explain"}
_SESSION_VERBS = {"set", "reset", "use", "attach", "detach", "load", "begin", "prepare"}
_MAY_CHANGE = re.compile(r"(?i)\b(insert|update|delete|create|drop|into|nextval)\b")


@dataclass(frozen=True)
class Change:
    text: str
    verb: str
    table: str
    is_temporary: bool = False
    #: The statement adds to the database, and loses nothing that was there.
    only_adds: bool = False


def statements(script: str) -> Iterator[tuple[str, list[str]]]:
    """Each statement's text and tokens. Words are in lower case, and strings keep their quotes."""
    tokens: list[str] = []
    start = 0
    for match in _TOKEN.finditer(script + "\n;"):
        if (token := match["token"]) == ";":
            if tokens:
                text = " ".join(script[start : match.start()].split())
                if len(text) > MAX_STATEMENT_CHARACTERS:
                    text = text[:MAX_STATEMENT_CHARACTERS] + "…"
                yield text, tokens
            tokens = []
        elif token:
            start = start if tokens else match.start()
            tokens.append(token if token[0] == "'" else token.lower())


def only_queries(script: str | None) -> bool:
    """Whether the script surely changes nothing. Strings count, since a function may run them."""
    if not script or _MAY_CHANGE.search(script):
        return False
    return {_is_query(tokens) for _, tokens in statements(script)} == {True}


def _is_query(tokens: list[str]) -> bool:
    verb = next((token for token in tokens if token != "("), "")
    return verb in _QUERY_VERBS or tokens[:2] == ["pragma", "table_info"]


def changes_session(script: str) -> bool:
    """Whether the script changes the connection's own state, such as a setting."""
    return any(
        tokens[0] in _SESSION_VERBS or (tokens[0] == "pragma" and tokens[2:3] == ["="])
        for _, tokens in statements(script)
    )


def change_of(text: str, tokens: list[str]) -> Change | None:
    """The change that a statement makes to a database, if its words show one."""
    if tokens[:2] == ["explain", "analyze"]:  # This runs the statement.
        tokens = tokens[2:] or tokens
    if tokens[0] == "with":
        tokens = next((tokens[at:] for at in range(len(tokens)) if _starts(tokens, at)), tokens)
    verb, *rest = tokens
    if verb == "select" and "into" in rest:
        verb, rest = "create", rest[rest.index("into") :]
    if verb not in _VERBS or not rest or (verb == "copy" and copied_to(tokens) is not None):
        return None
    at = next((at for at, token in enumerate(rest) if token not in _FILLERS), len(rest) - 1)
    words = set(rest[:at])
    is_temporary = bool(words & {"temp", "temporary"}) or rest[at] in ("temp", "pg_temp", "#")
    while rest[at + 1 : at + 2] == ["."] and at + 2 < len(rest):
        at += 2
    only_adds = verb in ("create", "insert", "copy") and not words & {"replace", "overwrite"}
    return Change(text, verb, rest[at].strip("\"`'"), is_temporary, only_adds)


def _starts(tokens: list[str], at: int) -> bool:
    """Whether a statement begins here, and not a column that is called `update`."""
    verb, after = tokens[at], tokens[at + 1 : at + 7]
    if verb not in _ROW_VERBS or tokens[at - 1] not in ("(", ")") or not after:
        return False
    return "set" in after if verb == "update" else after[0] in ("into", "from", "or")


def copied_to(tokens: list[str]) -> str | None:
    """The file that DuckDB's COPY or EXPORT writes; "" for a stream."""
    if tokens[:2] == ["export", "database"] or tokens[:2] == ["vacuum", "into"]:
        return _unquoted(tokens[2]) if tokens[2:] else ""
    depth = 0
    for at, token in enumerate(tokens[:-1] if tokens[0] == "copy" else []):
        depth += (token == "(") - (token == ")")
        if token == "to" and not depth:
            return "" if tokens[at + 1] == "stdout" else _unquoted(tokens[at + 1])
    return None


def sources(tokens: list[str]) -> Iterator[str]:
    """The files and addresses that a statement reads."""
    for at, token in enumerate(tokens):
        if token[0] == "'":
            before = [word for word in tokens[max(at - 3, 0) : at] if word not in "(["] or [""]
            is_reader = before[-1].startswith("read_") or before[-1].endswith("_scan")
            if is_reader or before[-1] in ("from", "join", "attach", "database"):
                yield _unquoted(token)


def _unquoted(token: str) -> str:
    return token[1:-1].replace("''", "'") if token[0] == "'" else token.strip('"')
