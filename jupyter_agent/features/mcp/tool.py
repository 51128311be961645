"""One of a server's tools, as a tool of the agent."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from ...agent.actions import ActionTaken, IrreversibleAction
from ...agent.approvals import Decision
from ...agent.events import Notice, Progress
from ...agent.model import ToolSchema
from ...agent.rules import Rule
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult, parse_object
from ...base.secrets import masked
from .results import Saver, parts_of
from .schemas import MAX_DESCRIPTION, bounded, parameters_of, tool_name
from .servers import Server, ServerError

MAX_SHOWN_ARGUMENTS = 500
_WITHHELD = "The rest of the result is withheld, as it may hold data values."


class ServerTool(Tool):
    _kind = "steps"  # The tool asks for approval itself, depending on the server's hints.
    _is_evidence = False  # No cell shows a result, except the one that loads a table.

    def __init__(
        self,
        server: Server,
        listed: dict[str, Any],
        saver: Saver,
        privacy: str,
        on_call: Callable[[Server], None],
    ) -> None:
        self._server, self._listed, self._saver = server, listed, saver
        self._privacy, self._on_call = privacy, on_call
        own_name = listed["name"]
        words = listed.get("description") or listed.get("title") or own_name.replace("_", " ")
        words = masked(words) if server.entry.secrets else words
        description = bounded(f"({server.entry.name}) {words}", MAX_DESCRIPTION)
        name = tool_name(server.entry.name, own_name)
        super().__init__(lambda: None, name=name, description=description)

    @property
    def _is_ours(self) -> bool:
        return False

    @cached_property
    def _simplified(self) -> tuple[dict[str, Any], dict[str, str]]:
        return parameters_of(self._listed.get("inputSchema") or {})

    @cached_property
    def schema(self) -> ToolSchema:
        return ToolSchema(self.name, self.description, self._simplified[0])

    def _parse(self, arguments: str) -> dict[str, Any]:
        """The rest of the checking is the server's."""
        given = parse_object(arguments)
        if missing := [n for n in self.schema.parameters.get("required", ()) if n not in given]:
            raise BadArgumentsError(f"{', '.join(missing)} must be given")
        return given

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        decision = self._approval(arguments, context)
        if decision.refusal:
            return ToolResult.said(f"{decision.refusal} Nothing ran.", failed=True)
        if not decision.edited:
            return self._call(arguments, context)
        return self._call(self._parse(decision.edited), context).as_edited(decision.edited)

    def _approval(self, arguments: dict[str, Any], context: ToolContext) -> Decision:
        if not (approvals := context.approvals):
            return Decision()
        if approvals.level == "risky" and not self._is_harmless():
            approvals = replace(approvals, level="all")
        written = json.dumps(arguments, ensure_ascii=False, indent=1)
        return approvals.of_call(self.name, written, is_step=True)

    def _is_harmless(self) -> bool:
        """Trusts the server, which the user chose. The approval guards against the model."""
        hints = self._listed.get("annotations") or {}
        # Arguments can carry data out. By the protocol, a tool that doesn't say is open-world.
        return self._only_reads() and hints.get("openWorldHint") is False

    def _only_reads(self) -> bool:
        hints = self._listed.get("annotations") or {}
        return bool(hints.get("readOnlyHint")) and not hints.get("destructiveHint")

    def _call(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        server, own_name, interrupts = self._server, self._listed["name"], context.interrupts
        what = f"{bounded(own_name, 100)} on the MCP server {server.entry.name}"
        arguments = {self._simplified[1].get(key, key): value for key, value in arguments.items()}
        shown = masked(json.dumps(arguments, ensure_ascii=False))
        given = f" with {bounded(shown, MAX_SHOWN_ARGUMENTS)}" if arguments else ""
        # A call leaves no cell, so this is its trace in the notebook.
        warning = "" if self._only_reads() else " It is not marked read-only, and can't be undone."
        context.emit(Notice(text=f"Called {what}{given}.{warning}"))
        if warning:  # Before the call, which may have its effect and then fail or be stopped.
            context.emit(
                ActionTaken(
                    action=IrreversibleAction(f"whatever the call of {what}{given} changed")
                )
            )
        context.emit(Progress(text=f"Waiting for {server.entry.name}"))
        self._on_call(server)
        try:
            with interrupts.limited(context.timeout):
                result = server.call(own_name, arguments, interrupts.is_due)
        except ServerError as error:
            safe = f"The MCP server {server.entry.name} failed. The next call connects again."
            context.emit(Notice(text=f"{safe} {error}"))
            return ToolResult(f"{safe} {error}", failed=True, safe=safe)
        return self._save_result(result, context)

    def _save_result(self, result: dict[str, Any], context: ToolContext) -> ToolResult:
        entry, failed = self._server.entry, bool(result.get("isError"))
        parts = parts_of(result, entry.secrets, may_guess=self._privacy != "schema")
        if parts.was_masked:
            context.emit(Notice(text=f"A key of {entry.name} was in the table, and is now ***."))
        if approvals := context.approvals:  # The approval of the call covers its cells.
            rules = [*approvals.rules, Rule("allow", context.tool, "")]
            context = replace(context, approvals=replace(approvals, rules=rules))
        label = f"{entry.name}_{self._listed['name']}"
        saved = [self._saver.save(file, label, context) for file in parts.files]
        text = "\n".join([*(one.text for one in saved), *parts.texts]).strip()
        safe = [one.safe for one in saved if one.safe]
        if saved and parts.texts:
            safe.append(_WITHHELD)
        return ToolResult(
            masked(text) or "(no output)",
            failed=failed,
            images=tuple(image for one in saved for image in one.images),
            safe="\n".join(safe) or ("The server reported an error." if failed else None),
        )
