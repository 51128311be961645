"""The cell that a magic was run from, and what its front end can do."""

import sys
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

from ...analyst.kernel import internals
from ...analyst.kernel.internals import Json, Shell
from ...base.errors import AgentError
from ...base.metadata import VERSION, Cell, is_prompt, marker_of
from ...notebook.protocol import HOST_KEY
from . import api_runs
from .channel import Channel

HostName = Literal["extension", "runner", "front end", "batch", "terminal", "api", "mcp"]

# The page may have been closed after Run All. The run goes on, and its cells wait for a page.
READ_SECONDS = 10


@dataclass(frozen=True)
class Origin:
    host: HostName
    #: Its id is "" where the front end doesn't say.
    cell: Cell
    can_input: bool
    details: Json
    shell: Shell

    @property
    def writes_cells(self) -> bool:
        return self.host in ("extension", "runner", "mcp")

    @property
    def notebook(self) -> str:
        return str(self.details.get("notebook", ""))

    def rewrite(self, source: str) -> None:
        """The one change to a notebook that every front end can make, if the cell succeeds."""
        self.shell.set_next_input(source, replace=True)

    def read_cells(self, channel: Channel, *, settings: bool = False) -> list[Cell] | None:
        """An outline of the notebook as it is now, where the front end can give one.

        With `settings`, the page first has the server hand over the stored model and keys.
        """
        if self.host != "extension":
            return self.details.get("cells")
        cells: list[Cell] | None = self._ask_page(channel, settings=settings)
        return cells

    def read_whole(self, channel: Channel) -> str | None:
        """The notebook's JSON, with its outputs. None if the front end doesn't send it."""
        if self.host != "extension":
            return self.details.get("whole")
        text = ""
        # In pieces, because the server closes a socket that carries a message of over 10 MB.
        for number in count():
            piece = self._ask_page(channel, piece=number)
            if piece is None:
                return None
            text += piece["text"]
            if piece["last"]:
                break
        return text

    def _ask_page(self, channel: Channel, **what: object) -> Any:
        send = channel.sender()
        read = {"kind": "read", "notebook": self.notebook, **what}
        read["is_for_any"] = self.details.get("is_for_any", False)
        return channel.ask(lambda question: send(read | {"question": question}), READ_SECONDS)


def find_origin(shell: Shell, channel: Channel) -> Origin:
    request = internals.current_request(shell)
    content, metadata = request.get("content", {}), request.get("metadata") or {}
    source, details = content.get("code", ""), metadata.get(HOST_KEY) or {}
    cell_id = internals.cell_id(request)
    host: HostName
    if not request:
        host = "terminal"
    elif api_runs.active:
        host = "api"
    elif details.get("name") == "button" and channel.is_open:
        host = "extension"  # Its buttons run commands that have no cell.
    elif not cell_id or not is_prompt(source):
        host, details = "batch", {}  # Also a magic called from other code, whose cell isn't ours.
    elif channel.is_open and details.get("name") in ("extension", "runner"):
        host = details["name"]
    else:
        host = "front end"
    cell = {"id": "", "cell_type": "code", "source": source, "metadata": {}}
    cell["execution_count"] = len(shell.history_manager.input_hist_raw) - 1
    if host not in ("terminal", "batch") and cell_id:
        cell |= {"id": cell_id, "metadata": metadata}
    version = marker_of(cell).get("version")
    if isinstance(version, int) and version > VERSION:
        raise AgentError(
            "A newer jupyter_agent answered this cell. Upgrade jupyter-data-agent, "
            "or put the request in a new cell."
        )
    can_input = content.get("allow_stdin", False) if request else _has_terminal()
    return Origin(host, cell, can_input, details, shell)


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
