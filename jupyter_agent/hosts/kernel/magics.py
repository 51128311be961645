"""`%%agent` and `%agent`.

Loading them imports little; the rest comes with the first prompt.
"""

import gc
import re
from contextlib import suppress
from functools import cached_property
from inspect import getdoc
from typing import TYPE_CHECKING

from IPython.core.magic import Magics, cell_magic, line_magic, magics_class, no_var_expand

from ...analyst.kernel import internals
from ...analyst.kernel.displays import displays_of
from ...analyst.kernel.internals import Shell
from ...base.errors import UsageError
from ...base.patching import defer_slow_import
from ...base.settings import Settings, load_settings
from ...base.stored_settings import receive
from .cell_record import CellRecord
from .channel import Channel
from .completion import add_completion
from .imports import InstalledOnly

if TYPE_CHECKING:
    from .conversation import Conversation

_HELP = ("-h", "--help")
_SKIPPED = "The agent had replaced this cell, so it was skipped. Run it again if you want it."


@magics_class
class AgentMagics(Magics):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.channel = Channel(shell)
        self._record = CellRecord(shell)
        self.channel.services |= {"overview": self._overview, "settings": receive}
        # The cells that we removed, by id and source, each with the one request that was skipped.
        self._removed: dict[tuple[str, str], str | None] = {}

    @cached_property
    def _conversation(self) -> "Conversation":
        # So many imports would set off full collections, which add a third to their time.
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            from .conversation import Conversation
        finally:
            if was_enabled:
                gc.enable()
        return Conversation(self.shell, self.channel, self._record, self._note_removal)

    def _overview(self, request: object) -> internals.Json:
        from .overview import overview

        return overview(self.shell)

    def _note_removal(self, cell_id: str, source: str) -> None:
        self._removed.setdefault((cell_id, source))

    @no_var_expand
    @cell_magic("agent")  # type: ignore[arg-type]
    def ask(self, line: str, cell: str) -> None:
        """Ask the agent. It runs code in this kernel and writes its steps below as cells.

        Usage::

            %%agent [FLAGS]
            Which class paid the highest mean fare? Plot it.

        --model      provider:name, embedded, or acp:NAME for an outside agent
        --mode       analyze; chat runs no code; plan shows a plan for approval first;
                     general adds a shell, a file editor, R and the web
        --data       a data file to load first; may be given more than once
        --max-steps  model replies before it must answer (20)
        --timeout    seconds that one step may run (600)
        --approve    which steps need your approval: risky, all or none
        --privacy    full, schema (no data values are sent) or local; it lasts until changed
        --critic     have the work reviewed before it is answered
        --skill      follow this skill; %agent skills lists them
        --into       bind the result to this variable
        --returns    as a checked instance of this pydantic model, dataclass or enum
        --again      ask anew, and replace this prompt's cells
        --refresh    run this prompt's cells again, and reword the answer

        Settings are under `%config JupyterAgent`.
        """
        if line.strip() in _HELP:
            print(getdoc(self.ask))
        else:
            self._conversation.ask(line, cell)

    @no_var_expand
    @line_magic("agent")  # type: ignore[arg-type]
    def command(self, line: str) -> None:
        """Load, undo, fix, export, look at the agent, or start afresh.

        %agent load PATH [--into NAME] [--sheet S]
                       inspect a data file, and read it in a plain cell; needs no model
        %agent undo    take back the last run: its variables, its cells and what was said
        %agent fix     propose a fix for the last cell above that failed
        %agent check   look for silent mistakes in the cells that you have run; needs no model
        %agent why NAME
                       which cells made a variable, and what depends on it
        %agent export OUT [--report] [--prune] [--keep CELL_ID]... [--verify] [--force]
                       write a report, or a copy that needs no agent and is proved to run again;
                       OUT ends in .ipynb, .py, .html, .md, .pdf, .docx or .pptx
        %agent status  the model, where the data goes, and the conversation's length
        %agent context [--privacy LEVEL] [--model M] [--mode MODE] [REQUEST]
                       what the next request would send, and to where; sends nothing
        %agent cost    tokens and money, for the last run and the notebook
        %agent tools [on|off] [PATTERN]...
                       list the tools, or switch some on or off
        %agent skills [save NAME [--project]]
                       list the skills, or keep the last run as one
        %agent remember FACT
                       keep a fact for every later request in this project
        %agent mcp [connect [NAME [URL | COMMAND...]] | disconnect [NAME] | tools [NAME]]
                       the MCP servers and their state
        %agent trust [--revoke]
                       use this project's skills, sub-agents and MCP servers
        %agent reset   forget the conversation
        """
        from .commands import run_command

        if line.strip() in ("help", *_HELP):
            print(getdoc(self.ask), getdoc(self.command), sep="\n\n")
        else:
            run_command(self._conversation, line)

    def transform(self, lines: list[str]) -> list[str]:
        """IPython passes every cell through this before it runs."""
        request = internals.current_request(self.shell)
        cell = (internals.cell_id(request), request.get("content", {}).get("code", ""))
        if cell in self._removed:
            # Run All may have queued it before it was removed.
            request_id = request["header"]["msg_id"]
            self._removed[cell] = self._removed[cell] or request_id
            if self._removed[cell] == request_id:
                return [f"print({_SKIPPED!r})\n"]
        if len(lines) == 1 and re.match(r"%%agent\s", lines[0]):
            return [*lines, "\n"]  # IPython refuses an empty body with advice that doesn't fit.
        if len(lines) == 1 and (question := re.match(r"%agent\s+(\S.*\?)\s*$", lines[0])):
            # IPython would take the question mark as a call for help on the last word.
            return [f"get_ipython().run_line_magic('agent', {question[1]!r})\n"]
        return lines


def register(shell: Shell) -> None:
    if known := shell.magics_manager.registry.get(AgentMagics.__name__):
        known.channel.announce()
        return  # After %reload_ext, the conversation goes on.
    InstalledOnly.install()
    defer_slow_import()
    magics = AgentMagics(shell)
    shell.register_magics(magics)
    add_completion(shell)
    displays_of(shell)
    shell.input_transformers_cleanup.append(magics.transform)
    settings = Settings()
    with suppress(UsageError):  # The first prompt reports it.
        settings = load_settings()
    settings.api_key = ""  # `%config JupyterAgent` would print it into the notebook.
    shell.configurables.append(settings)
    magics.channel.announce()
