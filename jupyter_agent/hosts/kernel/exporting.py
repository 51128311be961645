"""`%agent export`: the notebook that is open, as it is now."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ...agent.interrupts import Interrupts
from ...agent.questions import Dialogue
from ...base.errors import AgentError
from .conversation import Conversation
from .flags import parse_export
from .origin import Origin
from .questions import Typist

if TYPE_CHECKING:
    from nbformat import NotebookNode


def export(conversation: Conversation, line: str) -> None:
    from ...features.export.exporting import export_notebook

    options = parse_export(line)
    conversation.refuse_if_running()
    origin, interrupts = conversation.origin(), Interrupts()
    source = _as_it_is(conversation, origin) or _as_saved(origin)
    typist = Typist(in_terminal=False).respond if origin.can_input else None
    dialogue = Dialogue(typist, lambda event: None, interrupts)

    def confirm(question: str) -> bool:
        with interrupts.listening():
            return dialogue.confirm(question)

    report = export_notebook(
        source,
        folder=Path(origin.shell.starting_dir),
        confirm=confirm if typist else None,
        confirm_replacing=confirm if typist else None,
        variables=conversation.executor.bindings(),
        progress=lambda text: print(text, flush=True),
        **options,
    )
    if not report.ok:
        raise AgentError(report.text())
    print(report.text())


def _as_it_is(conversation: Conversation, origin: Origin) -> "NotebookNode | None":
    from ...notebook.files import parse_notebook

    text = origin.read_whole(conversation.channel)
    if text is None and origin.host == "extension":
        raise AgentError("The page did not send the notebook. Reload it, and try again.")
    return parse_notebook(text.encode(), "The notebook") if text else None


def _as_saved(origin: Origin) -> Path:
    named = origin.shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
    path = Path(origin.shell.starting_dir, Path(named).name)
    if path.suffix != ".ipynb" or not path.is_file():
        raise AgentError(
            "This front end doesn't say which notebook is open. Save it, and in a terminal run: "
            "jupyter agent export IN.ipynb -o OUT"
        )
    print(f"Exporting {path.name} as it was last saved.", file=sys.stderr)
    return path
