"""The file editor and its kit.

An edit leaves a cell with its diff, which also reloads an imported module. An ordinary edit in the
working folder needs no approval, because it can be undone.
"""

import glob
import os
import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from ...agent.actions import ActionTaken
from ...agent.approvals import Approvals, Decision, Grant
from ...agent.cells import commented
from ...agent.effects import Effect
from ...agent.events import Notice
from ...agent.messages import Briefing
from ...agent.observations import shorten
from ...agent.rules import Rule
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...analyst.steps import NO_WORKAROUND, Steps, WrittenStep
from ...base.project import INSTRUCTIONS
from ...code.literals import without_literals
from ...safety.guard.places import reading
from .change import MAX_EDITED_BYTES, Change, read_whole
from .modules import (
    Kernel,
    StaleModules,
    names_imported_from,
    old_code_hint,
    out_of_date,
    reloading_code,
)
from .text import EditError, NearMissError, Text
from .viewing import view_file, view_folder

MAX_CHANGES = 100
MAX_DIFF_LINES = 60
NEAR_MISS_CHARACTERS = 1500
MAX_OUTLINED_BYTES = 100_000
#: For a view's last line, and so that it isn't cut in the middle afterwards.
SPARE_CHARACTERS = 1200

WHERE_PATHS_START = "Paths start at the working folder, wherever the shell is."
GENERATED = "It was written during this run. A cell that writes it again will lose the edit."

Action = Literal["view", "create", "replace", "insert", "undo"]


class _ReadingOutside(Effect):
    def __str__(self) -> str:
        return f"read {self.target}, outside the working folder"


class Permissions:
    def __init__(self) -> None:
        #: The working folder when the run began, as a step may change it.
        self.working = Path()
        # Separate from other grants, because permission to read is not permission to write.
        self._reading_grants: set[Grant] = set()

    def to_read(self, given: str, path: Path, approvals: Approvals) -> Decision:
        """`path` is `given` with its links followed."""
        decision = approvals.of_effects(f"view {given}", reading(given))
        if decision.agrees and not path.is_relative_to(self.working):
            own = replace(approvals, grants=self._reading_grants)
            place = os.path.join(path, "") if path.is_dir() else str(path)
            decision = own.of_effects(f"view {given}", [_ReadingOutside("outside", place)])
        return replace(decision, refusal=decision.refusal.replace("write outside", "read outside"))

    def to_write(
        self, given: str, change: Change, approvals: Approvals, tool: str, *, is_routine: bool
    ) -> Decision:
        """A change `is_routine` unless it throws away a file that the editor didn't make."""
        path, target = change.path, str(change.path)
        is_inside = path.is_relative_to(self.working)
        effect = Effect("delete" if change.after is None else "overwrite", target)
        effects = [Effect("create", target) if change.before is None else effect]
        if not is_inside:
            effects.append(Effect("outside", target))
        if path.exists():
            effects += reading(given)
        if is_inside and any(map(_is_special, path.relative_to(self.working).parts)):
            approvals = _with_default(approvals, Rule("ask", "create", ""))
        elif is_inside and is_routine:
            approvals = _with_default(approvals, Rule("allow", effect.kind, glob.escape(target)))
        return approvals.of_step(
            tool, "\n".join([change.name, *change.diff()]), effects, risky=False
        )


def _is_special(name: str) -> bool:
    """These hold settings, hooks and instructions, which later runs and other programs obey."""
    return name.startswith(".") or name in ("site-packages", "dist-packages", INSTRUCTIONS)


def _with_default(approvals: Approvals, rule: Rule) -> Approvals:
    """The user's own rules come later, and so decide."""
    return replace(approvals, rules=[rule, *approvals.rules])


def editor(
    action: Action, path: str, text: str = "", old: str = "", line: int = 0, end: int = 0
) -> None:
    """view a folder, or a file from `line` to `end`; create a file with `text`; replace the \
exact, unique `old` with `text`; insert `text` after `line`; undo a file's last edit. \
Paths start at the working folder, not the shell's. Imported Python modules are reloaded."""


class RefusedError(EditError):
    def __init__(self, decision: Decision) -> None:
        wish = f"The user wants this instead:\n{decision.edited}\n"
        super().__init__(f"{decision.refusal} {NO_WORKAROUND}" if decision.refusal else wish)
        self.quotes_the_file = not decision.refusal


class EditorTool(Tool):
    _kind, _is_evidence, _is_everyday = "steps", False, True

    def __init__(self, steps: Steps, kernel: Kernel) -> None:
        super().__init__(editor)
        self._steps, self._kernel = steps, kernel
        self.permissions = Permissions()
        #: How many characters of a result the model sees.
        self.max_observe = 0
        self.run_began = 0.0
        self.changes: deque[Change] = deque(maxlen=MAX_CHANGES)

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        if "\0" in arguments["path"] + arguments["text"]:
            raise BadArgumentsError("a path or a text can't hold a NUL character")
        given = os.path.expanduser(arguments["path"] or ".")
        path = Path(os.path.realpath(given))
        try:
            if arguments["action"] == "view":
                return self._view(given, path, arguments["line"], arguments["end"], context)
            return self._edit(given, path, arguments, context)
        except (EditError, OSError) as error:
            why = f"{error.strerror}." if isinstance(error, OSError) else error
            message = f"{arguments['path']}: {why}"
            if not os.path.isabs(given) and not os.path.lexists(path):
                message += f" {WHERE_PATHS_START}"
            if arguments["action"] != "view":
                message += " Nothing was changed."
            if isinstance(error, NearMissError):
                lines = view_file(path, error.first, error.last, NEAR_MISS_CHARACTERS)
                return ToolResult(f"{message} The closest is:\n{lines}", failed=True, safe=message)
            if isinstance(error, RefusedError) and error.quotes_the_file:
                return ToolResult(message, failed=True, safe="The user wants another change.")
            if isinstance(error, RefusedError):
                context.emit(Notice(text=message.replace(f" {NO_WORKAROUND}", "")))
            return ToolResult.said(message, failed=True)

    def _view(
        self, given: str, path: Path, first: int, last: int, context: ToolContext
    ) -> ToolResult:
        first, last = max(first, 1), max(last, 0)
        if last and last < first:
            raise BadArgumentsError("end comes before line")
        if approvals := context.approvals:
            _require(approvals.of_call(context.tool, f"view {given}", is_step=False))
            _require(self.permissions.to_read(given, path, approvals))
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            if path.is_dir():
                return ToolResult(view_folder(path))
            text = view_file(path, first, last, self.max_observe - SPARE_CHARACTERS)
            return ToolResult(text, safe=_outline(path, self.max_observe))

    def _edit(
        self, given: str, path: Path, arguments: dict[str, Any], context: ToolContext
    ) -> ToolResult:
        if given.endswith(("/", os.sep)):
            raise EditError("That names a folder. Creating a file makes the folders above it.")
        if path.suffix == ".ipynb":
            raise EditError("A notebook that is open would overwrite the edit. Use edit_cell.")
        try:
            change = self._plan(path, arguments)
        except EditError:
            # Even the absence of `old` reveals something about the file.
            if context.approvals and path.exists():
                _require(self.permissions.to_read(given, path, context.approvals))
            raise
        if change.after == change.before:
            return ToolResult.said("That changes nothing.")
        if approvals := context.approvals:
            is_own = any(c.path == path and c.is_applied and c.before is None for c in self.changes)
            is_routine = is_own or arguments["action"] != "create"
            _require(
                self.permissions.to_write(
                    given, change, approvals, context.tool, is_routine=is_routine
                )
            )
        is_generated = self._was_written_by_a_step(change)
        change.make()
        self.changes.append(change)
        context.emit(ActionTaken(action=change))
        result = self._record(change, context)
        if not is_generated:
            return result
        context.emit(Notice(text=f"{change.name}: {GENERATED}"))
        advice = f"\n{GENERATED} If later cells need the edit, make it with code."
        return replace(result, text=result.text + advice, safe=f"{result.safe}{advice}")

    def _was_written_by_a_step(self, change: Change) -> bool:
        is_ours = any(c.path == change.path and c.after == change.before for c in self.changes)
        exists = change.before is not None and change.path.exists()
        return exists and not is_ours and change.path.stat().st_mtime > self.run_began

    def _plan(self, path: Path, arguments: dict[str, Any]) -> Change:
        action, text, before = arguments["action"], arguments["text"], read_whole(path)
        if action == "undo":
            edits = (c for c in reversed(self.changes) if c.is_applied and not c.reverts)
            if (last := next((c for c in edits if c.path == path), None)) is None:
                raise EditError("It has no edit to undo.")
            if before != last.after:
                raise EditError("It has changed since its last edit, so that can't be undone.")
            return Change(path, before, last.before, self._kernel, reverts=last)
        if before is None and action != "create":
            raise EditError("There is no such file.")
        content = Text.of(before or b"", path.name)
        if action == "replace":
            after = content.replaced(arguments["old"], text)
        elif action == "insert":
            after = content.inserted(arguments["line"], text)
        else:
            after = content.rewritten(text)
        if len(after) > MAX_EDITED_BYTES:
            raise EditError("It would become too large to edit and undo.")
        return Change(path, before, after, self._kernel)

    def _record(self, change: Change, context: ToolContext) -> ToolResult:
        """The cell doesn't make the edit again, or Run All would overwrite later edits."""
        verb = (
            "Created" if change.before is None else "Removed" if change.after is None else "Edited"
        )
        lines = change.diff()
        if len(lines) > MAX_DIFF_LINES:
            lines[MAX_DIFF_LINES:] = ["..."]
        note = "\n".join([f"{verb} the file {change.name}:", *lines])
        safe = f"{verb} the file."
        message = note if verb == "Edited" else safe
        if verb == "Created" and not os.path.isabs(change.name):
            message = f"Created the file {change.name} in the working folder."
        modules = out_of_date(change.path) if change.after is not None else []
        if not modules:
            WrittenStep(commented(note), context).finish()
            hint = old_code_hint(change.path, self._kernel) if verb == "Edited" else ""
            return ToolResult(f"{message}\n{hint}".rstrip("\n"), safe=f"{safe} {hint}".rstrip())
        if approvals := context.approvals:  # The user has been asked about this call already.
            rules = [*approvals.rules, Rule("allow", context.tool, "")]
            context = replace(context, approvals=replace(approvals, rules=rules))
        imported = names_imported_from(modules, self._kernel)
        change.rebinds = frozenset(one.alias for one in imported)
        code = f"{commented(note)}\n{reloading_code(modules, imported)}"
        step, result = self._steps.run(code, context)
        if not step.kept:
            WrittenStep(commented(note), context).finish()
        names = ", ".join(modules)
        if result.failed:
            failure = f"The edit stands, but {names} could not be reloaded."
            return ToolResult(
                f"{message}\n{failure}\n{result.text}", failed=True, safe=f"{safe} {failure}"
            )
        later = "Cells above that use it may give other results when they run again."
        context.emit(Notice(text=f"Reloaded {names}. {later}"))
        remark = f"Reloaded {names}. What was computed with the old code is not updated."
        return ToolResult(f"{message}\n{remark}", safe=f"{safe} {remark}")


def _require(decision: Decision) -> None:
    if not decision.agrees:
        raise RefusedError(decision)


def _outline(path: Path, room: int) -> str | None:
    """Where no value may be sent, a module is shown as the user's cells are."""
    if path.suffix != ".py" or path.stat().st_size > MAX_OUTLINED_BYTES:
        return None
    code = without_literals(path.read_text("utf-8-sig", "replace"))
    return f"The file without its comments and literals, and laid out anew:\n{shorten(code, room)}"


class EditorKit(Kit):
    def __init__(self, steps: Steps, kernel: Kernel) -> None:
        self._tool = EditorTool(steps, kernel)
        self._modules = StaleModules()

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        with suppress(FileNotFoundError):  # Then every path is outside.
            self._tool.permissions.working = Path.cwd()
        self._tool.max_observe = run.settings.max_observe
        self._tool.run_began = time.time()
        return [self._tool] if run.settings.editor and not run.is_small else []

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        return self._modules.news(known)

    def close(self) -> None:
        self._tool.changes.clear()

    def known_tools(self) -> Iterable[Tool]:
        return [self._tool]
