"""The `%agent` commands."""

import os
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...agent.cell_edits import Update
from ...agent.cells import commented
from ...agent.gate import what_leaves
from ...agent.interrupts import Interrupts
from ...agent.questions import Dialogue
from ...agent.recaps import recaps_in
from ...agent.tool import Tool
from ...base.errors import AgentError, UsageError
from ...base.metadata import SKIP_TAG, Cell, is_answered, new_marker, own_marker
from ...base.project import project_root, set_trust
from ...base.settings import Settings
from ...base.text import clipped, counted
from ...features.agents import KernelAgent
from ...models.choose import choose_model
from ..widgets.summary import money
from .context import next_settings, show_context
from .conversation import Conversation
from .flags import lone_command, parse_export, parse_load, prompts_in, request_in
from .origin import Origin
from .prompt_run import around
from .questions import TypedAnswers
from .undoing import undo_last_run

if TYPE_CHECKING:
    from nbformat import NotebookNode

TOOLS_USAGE = "%agent tools [PATTERN]... | on PATTERN... | off PATTERN..."
LINE_CHARACTERS = 110
MAX_LISTED = 100


def tools(conversation: Conversation, arguments: str) -> None:
    agent = conversation.agent
    words = arguments.replace(",", " ").split()
    switch = words.pop(0) if words[:1] in (["on"], ["off"]) else ""
    if switch and not words:
        raise UsageError(f"Name the tools to switch {switch}. Usage: {TOOLS_USAGE}")
    conversation.refuse_if_running()
    known = agent.known_tools()
    names = [tool.name for tool in known]
    chosen = [tool for tool in known if any(fnmatchcase(tool.name, w) for w in words or ["*"])]
    # No error: an MCP server's tools are known only once a prompt has connected to it.
    for word in (word for word in words if not any(fnmatchcase(name, word) for name in names)):
        near = get_close_matches(word, names, n=1)
        later = f" One that comes later will be {switch}." if switch else ""
        print(f"No tool is named {word} now.{later}", *(f"Did you mean {name}?" for name in near))
    if not switch:
        return _list_tools(chosen, agent)
    for word in words:
        agent.session.switches.set(word, on=switch == "on")
    which = ", ".join(t.name for t in chosen) if len(chosen) <= 10 else counted(len(chosen), "tool")
    if chosen:
        print(f"Switched {switch} for this kernel: {which}.")


def _list_tools(chosen: list[Tool], agent: KernelAgent) -> None:
    shown = chosen[:MAX_LISTED]
    switches = agent.session.switches
    width = max((len(tool.name) for tool in shown), default=0)
    for tool in shown:
        words = " ".join(tool.description.partition("\n\n")[0].split())
        line = f"{'on' if switches.is_on(tool.name) else 'off':3}  {tool.name:{width}}  {words}"
        print(clipped(line, LINE_CHARACTERS).rstrip())
    if len(chosen) > len(shown):
        print(f"And {len(chosen) - len(shown):,} more. Narrow the list, as in: %agent tools sales*")
    for fault in (fault for kit in agent.workspace.kits for fault in kit.known_faults()):
        print(fault)


def status(conversation: Conversation) -> None:
    settings = _CommandHost(conversation).settings()
    model = choose_model(settings)
    messages = conversation.agent.memory.messages
    runs = {message.run for message in messages if message.run}
    summarised = " Earlier ones are summarised." if recaps_in(messages) else ""
    print(f"Model: {model.name}. {what_leaves(model, settings.privacy)}")
    print(f"Prompts in the conversation: {len(runs)}.{summarised}")


def cost(conversation: Conversation) -> None:
    origin = conversation.origin()
    spending = conversation.spending
    cells = origin.read_cells(conversation.channel)
    whole = "This kernel" if cells is None else "This notebook"
    totals = {"Last run": spending.last_run, whole: spending.read(origin.notebook, cells or ())}
    for name, usage in totals.items():
        if usage is not None:
            about = "about " if usage.estimated_requests else ""
            print(
                f"{name}: {money(usage)} · {counted(usage.requests, 'request')} · {about}"
                f"{usage.input_tokens:,} tokens in ({usage.cached_tokens:,} cached), "
                f"{usage.output_tokens:,} out"
            )


def _once(conversation: Conversation, name: str, work: Callable[[Origin], list[str]]) -> None:
    """Do `work`, and mark the cell as done, so that Run All doesn't repeat it."""
    conversation.refuse_if_running()
    origin = conversation.origin()
    cell = origin.cell
    if is_answered(cell):
        return print(f"Already done. To {name} again, use a new cell.")
    print(*work(origin), sep="\n")
    if not cell["id"] or not lone_command(cell["source"]):
        return  # Other code must never be skipped with it.
    if origin.writes_cells:
        marker = new_marker(
            uuid.uuid4().hex[:12], "prompt", cell["id"], cell["source"], answered=True
        )
        done = Update(op="update", id=cell["id"], marker=marker, tags={SKIP_TAG: True})
        conversation.edit(origin, [done])
    else:
        origin.rewrite(commented(cell["source"].strip()))


def reset(conversation: Conversation) -> None:
    def forget(origin: Origin) -> list[str]:
        conversation.reset()
        return ["The conversation is forgotten. Your variables and cells are as they were."]

    _once(conversation, "reset", forget)


def undo(conversation: Conversation) -> None:
    _once(conversation, "undo", partial(undo_last_run, conversation))


def trust(conversation: Conversation, arguments: str) -> None:
    if arguments not in ("", "--revoke"):
        raise UsageError(
            "Usage: %agent trust [--revoke]. It applies to the working folder's project."
        )

    def note(origin: Origin) -> list[str]:
        set_trust(root := project_root(), trusted=not arguments)
        if arguments:
            return [f"{root} is no longer trusted."]
        return [f"{root} is trusted: its skills, sub-agents and MCP servers will be used."]

    _once(conversation, "trust", note)


def load(conversation: Conversation, arguments: str) -> None:
    conversation.load(parse_load(arguments))


def why(conversation: Conversation, name: str) -> None:
    from ...code.dataflow.variables import explain

    origin = conversation.origin()
    print(explain(conversation.read_cells(origin) or conversation.cells_run(), name))


def check(conversation: Conversation) -> None:
    from . import checking

    checking.check(conversation)


def export(conversation: Conversation, line: str) -> None:
    from ...features.export.exporting import export_notebook

    options = parse_export(line)
    conversation.refuse_if_running()
    origin = conversation.origin()
    interrupts = Interrupts()
    source = _open_notebook(conversation, origin) or _saved_notebook(origin)
    respondent = TypedAnswers(in_terminal=False).respond if origin.can_input else None
    dialogue = Dialogue(respondent, lambda event: None, interrupts)

    def confirm(question: str) -> bool:
        with interrupts.listening():
            return dialogue.confirm(question)

    report = export_notebook(
        source,
        folder=Path(origin.shell.starting_dir),
        confirm=confirm if respondent else None,
        confirm_replacing=confirm if respondent else None,
        variables=conversation.executor.bindings(),
        progress=lambda text: print(text, flush=True),
        **options,
    )
    if not report.ok:
        raise AgentError(report.text())
    print(report.text())


def _open_notebook(conversation: Conversation, origin: Origin) -> "NotebookNode | None":
    from ...notebook.files import parse_notebook

    text = origin.read_whole(conversation.channel)
    if text is None and origin.host == "extension":
        raise AgentError("The page did not send the notebook. Reload it, and try again.")
    return parse_notebook(text.encode(), "The notebook") if text else None


def _saved_notebook(origin: Origin) -> Path:
    named = origin.shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
    path = Path(origin.shell.starting_dir, Path(named).name)
    if path.suffix != ".ipynb" or not path.is_file():
        raise AgentError(
            "This front end doesn't say which notebook is open. Save it, and in a terminal run: "
            "jupyter agent export IN.ipynb -o OUT"
        )
    print(f"Exporting {path.name} as it was last saved.", file=sys.stderr)
    return path


@dataclass
class _CommandHost:
    """What the commands of the features get."""

    conversation: Conversation

    def settings(self) -> Settings:
        cells = self.conversation.origin().read_cells(self.conversation.channel)
        return next_settings(self.conversation, cells or [], {})

    def refuse_if_running(self) -> None:
        self.conversation.refuse_if_running()

    def once(self, verb: str, work: Callable[[], list[str]]) -> None:
        _once(self.conversation, verb, lambda origin: work())

    def last_run(self) -> tuple[str, list[str]] | None:
        conversation = self.conversation
        origin = conversation.origin()
        if cells := conversation.read_cells(origin):
            return _last_run_in(around(origin.cell["id"], cells)[0])
        run = conversation.past.runs[-1] if conversation.past.runs else None
        messages = [m for m in conversation.agent.memory.messages if run and m.run == run.id]
        if not run or not messages or messages[-1].failed:
            return None
        return messages[0].content, run.sources


def _last_run_in(cells: list[Cell]) -> tuple[str, list[str]] | None:
    """From the cells, so that the user's corrections count, and a restart does no harm."""
    prompts = prompts_in(cells)
    if not prompts or not is_answered(prompts[-1]):
        return None
    step = own_marker(prompts[-1])["run"], "step"
    steps = [c for c in cells if (own_marker(c).get("run"), own_marker(c).get("role")) == step]
    steps = [cell for cell in steps if cell["cell_type"] == "code"]
    # A step that failed and was kept would end the skill's sequence every time.
    sources = [c["source"] for c in steps if c["source"].strip() and not c.get("error")]
    return request_in(prompts[-1]["source"]), sources


COMMANDS: dict[str, Callable[[Conversation], None]] = {
    "undo": undo,
    "fix": Conversation.fix,
    "check": check,
    "status": status,
    "cost": cost,
    "reset": reset,
}
WITH_ARGUMENTS: dict[str, Callable[[Conversation, str], None]] = {
    "load": load,
    "why": why,
    "tools": tools,
    "trust": trust,
    "export": export,
    "context": show_context,
}


def run_command(conversation: Conversation, line: str) -> None:
    name, *rest = line.split(maxsplit=1) or ["status"]
    arguments = "".join(rest).strip()
    if name in WITH_ARGUMENTS:
        return WITH_ARGUMENTS[name](conversation, arguments)
    kits = {kit.command: kit for kit in conversation.agent.workspace.kits if kit.command}
    if name in kits:
        return kits[name].run_command(arguments, _CommandHost(conversation))
    if name not in COMMANDS or arguments:
        known = ", ".join([*WITH_ARGUMENTS, *kits, *COMMANDS])
        raise UsageError(
            f"%agent has no command {line.strip()!r}; it has {known}. "
            "To ask something, start the cell with %%agent (two percent signs)."
        )
    COMMANDS[name](conversation)
