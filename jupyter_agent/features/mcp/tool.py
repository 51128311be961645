"""One of a server's tools, as a tool of the agent.

A result's tables and pictures as files, each with a cell that needs no server.
"""

import base64
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...agent.actions import Acted, Lasting
from ...agent.approvals import Decision
from ...agent.effects import Effect
from ...agent.events import Notice, Progress
from ...agent.model import ToolSchema
from ...agent.rules import Rule
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult, parse_object
from ...analyst.steps import StepEndedError, Steps
from ...analyst.tools.load_data import LoadDataTool
from ...base.errors import AgentError
from ...base.secrets import masked
from ...code.writing import numbered_names
from ...data.figures.pictures import for_the_model
from .results import File, parts_of
from .schemas import MAX_DESCRIPTION, bounded, parameters_of, tool_name
from .servers import Server, ServerError

MAX_STEM = 50

MAX_SHOWN_ARGUMENTS = 500
_WITHHELD = "The rest of the result is withheld, as it may hold data values."


@dataclass(frozen=True)
class Saver:
    loader: LoadDataTool
    steps: Steps
    variables: Callable[[], Mapping[str, Any]]

    def save(self, file: File, label: str, context: ToolContext) -> ToolResult:
        """Never fails the call, which has had its effect: the model then reads the text."""
        pictures: tuple[bytes, ...] = ()
        if file.is_picture:
            encoded = base64.b64encode(file.content).decode()
            if not (pictures := for_the_model([{"data": {"image/png": encoded}}])):
                return ToolResult.said("[a picture that can't be read]")
        try:
            name = _write(file, label, context)
            return (
                self._show(name, pictures, context) if pictures else self._load(name, file, context)
            )
        except (OSError, AgentError) as error:
            told = f"The result could not be kept in the notebook. {error}"
            context.emit(Notice(text=told))
            safe = "The result could not be kept in the notebook."
            return ToolResult(f"{told}\n{file.whole}", images=pictures, safe=safe)
        except StepEndedError as ended:
            return ended.result

    def _load(self, name: str, file: File, context: ToolContext) -> ToolResult:
        from ...data.files.plan import name_after

        variable = name_after(name, self.variables())
        _, report = self.loader.load([name], context, into=variable)
        if file.note:
            context.emit(Notice(text=file.note))
        text = "\n".join(filter(None, [report, file.note, file.preview]))
        return ToolResult(text, safe=f"Loaded {name} as {variable}. {file.note}".strip())

    def _show(self, name: str, pictures: tuple[bytes, ...], context: ToolContext) -> ToolResult:
        # Not by the name `Image`, which may be Pillow's in her notebook.
        code = f'import IPython.display\n\nIPython.display.Image(filename="{name}")'
        step, _ = self.steps.run(code, context)
        told = f"[picture saved as {name}{', and shown to the user' * (step.status == 'ok')}]"
        return ToolResult(told, images=pictures, safe=told)


def _write(file: File, label: str, context: ToolContext) -> str:
    """Under a name that is free, or that has this very content already."""
    stem = re.sub(r"\W+", "_", label)[-MAX_STEM:].strip("_") or "result"
    for name in numbered_names(stem):
        path = Path(name + file.suffix)
        if not os.path.lexists(path):
            break
        is_as_long = path.is_file() and path.stat().st_size == len(file.content)
        if is_as_long and not path.is_symlink() and path.read_bytes() == file.content:
            return path.name
    creation = Effect("create", os.path.realpath(path))
    if approvals := context.approvals:
        decision = approvals.of_effects(f"# Save the result as {path}", [creation])
        if not decision.agrees:
            raise AgentError(decision.refusal or "The user did not want it saved.")
    with path.open("xb") as opened:
        try:
            opened.write(file.content)
            opened.flush()
        except OSError:
            path.unlink()
            raise
    context.emit(Acted(effects=(creation,)))
    return path.name


class ServerTool(Tool):
    _kind = "steps"  # It puts its own question, which depends on the server's hints.
    _is_evidence = False  # No cell shows a result, but for a table's own.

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
        """By the word of a server that she chose. That guards against the model, not the server."""
        hints = self._listed.get("annotations") or {}
        # Arguments can carry her data out, so under `local` it must say that they stay.
        reaches_out = hints.get("openWorldHint")
        stays = reaches_out is False if self._privacy == "local" else not reaches_out
        return self._only_reads() and stays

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
        lasts = " It is not marked read-only, and can't be undone." * (not self._only_reads())
        context.emit(Notice(text=f"Called {what}{given}.{lasts}"))
        if lasts:  # Before the call, which may have its effect and then fail or be stopped.
            context.emit(Acted(deed=Lasting(f"whatever the call of {what}{given} changed")))
        context.emit(Progress(text=f"Waiting for {server.entry.name}"))
        self._on_call(server)
        try:
            with interrupts.limited(context.timeout):
                result = server.call(own_name, arguments, interrupts.is_due)
        except ServerError as error:
            safe = f"The MCP server {server.entry.name} failed. The next call connects again."
            context.emit(Notice(text=f"{safe} {error}"))
            return ToolResult(f"{safe} {error}", failed=True, safe=safe)
        return self._kept(result, context)

    def _kept(self, result: dict[str, Any], context: ToolContext) -> ToolResult:
        entry, failed = self._server.entry, bool(result.get("isError"))
        parts = parts_of(result, entry.secrets, may_guess=self._privacy != "schema")
        if parts.was_masked:
            context.emit(Notice(text=f"A key of {entry.name} was in the table, and is now ***."))
        if approvals := context.approvals:  # Her yes to the call covers its cells.
            rules = [*approvals.rules, Rule("allow", context.tool, "")]
            context = replace(context, approvals=replace(approvals, rules=rules))
        label = f"{entry.name}_{self._listed['name']}"
        saved = [self._saver.save(file, label, context) for file in parts.files]
        text = "\n".join([*(one.text for one in saved), *parts.texts]).strip()
        safe = [one.safe for one in saved if one.safe] + [_WITHHELD] * bool(saved and parts.texts)
        return ToolResult(
            masked(text) or "(no output)",
            failed=failed,
            images=tuple(image for one in saved for image in one.images),
            safe="\n".join(safe) or ("The server reported an error." if failed else None),
        )
