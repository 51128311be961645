"""`%%agent` and `%agent`. Loading them imports little; the rest comes with the first prompt."""

import re
from contextlib import suppress
from functools import cached_property
from inspect import getdoc
from typing import TYPE_CHECKING

from IPython.core.magic import Magics, cell_magic, line_magic, magics_class, no_var_expand

from ..errors import UsageError
from ..settings import Settings, load_settings
from . import internals
from .channel import Channel
from .displays import displays_of
from .imports import InstalledOnly
from .internals import Shell

if TYPE_CHECKING:
    from .conversation import Conversation

_HELP = ("-h", "--help")
_SKIPPED = "The agent had replaced this cell, so it was skipped. Run it again if you want it."


@magics_class
class AgentMagics(Magics):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._channel = Channel(shell)
        # The cells that we removed, by id and source, each with the one request that was skipped.
        self._removed: dict[tuple[str, str], str | None] = {}

    @cached_property
    def _conversation(self) -> "Conversation":
        from .conversation import Conversation

        return Conversation(self.shell, self._channel, self._note_removal)

    def _note_removal(self, cell_id: str, source: str) -> None:
        self._removed.setdefault((cell_id, source))

    @no_var_expand
    @cell_magic("agent")  # type: ignore[arg-type]
    def ask(self, line: str, cell: str) -> None:
        """Ask the agent. It runs code in this kernel and writes its steps below as cells.

        Usage::

            %%agent [--model M] [--data PATH]... [--max-steps N] [--timeout S] [--again]
            Which class paid the highest mean fare? Plot it.

        --model      provider:name, or embedded
        --data       a data file to load first; may be given more than once
        --max-steps  model replies before it must answer (20)
        --timeout    seconds that one step may run (600)
        --privacy    full, schema (no data values are sent) or local; it lasts until changed
        --again      ask anew, and replace this prompt's cells

        Settings are under `%config JupyterAgent`.
        """
        if line.strip() in _HELP:
            print(getdoc(self.ask))
        else:
            self._conversation.ask(line, cell)

    @no_var_expand
    @line_magic("agent")  # type: ignore[arg-type]
    def command(self, line: str) -> None:
        """Load a file, look at the agent, or start afresh.

        %agent load PATH [--into NAME] [--sheet S]
                       inspect a data file, and read it in a plain cell; needs no model
        %agent status  the model, where the data goes, and the conversation's length
        %agent context [--privacy LEVEL] [--model M] [REQUEST]
                       what the next request would send, and to where; sends nothing
        %agent cost    tokens and money, for the last run and the notebook
        %agent reset   forget the conversation
        """
        from .commands import run_command

        if line.strip() in ("help", *_HELP):
            print(getdoc(self.ask), getdoc(self.command), sep="\n\n")
        else:
            run_command(self._conversation, line)

    def _transform(self, lines: list[str]) -> list[str]:
        request = internals.current_request(self.shell)
        cell = (
            (request.get("metadata") or {}).get("cellId", ""),
            request.get("content", {}).get("code", ""),
        )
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
    if any(isinstance(configurable, Settings) for configurable in shell.configurables):
        return  # After %reload_ext, the conversation goes on.
    InstalledOnly.install()
    magics = AgentMagics(shell)
    shell.register_magics(magics)
    displays_of(shell)
    shell.input_transformers_cleanup.append(magics._transform)
    settings = Settings()
    with suppress(UsageError):  # The first prompt reports it.
        settings = load_settings()
    settings.api_key = ""  # `%config JupyterAgent` would print it into the notebook.
    shell.configurables.append(settings)
