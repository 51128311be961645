"""500 tools, and requests that are each labelled with the right one. All model-written."""

import re
from pathlib import Path

_TYPED = r": str\g<0>"
_text = (Path(__file__).parents[1] / "fixtures/tool_requests.txt").read_text("utf-8")
_tools, _requests = (
    [line.split(": ", 1) for line in part.splitlines() if line and not line.startswith("#")]
    for part in _text.split("## requests")
)

#: Pairs of a tool's name and a request.
REQUESTS = _requests
#: Adds them all, and leaves no variable.
TOOLS_SOURCE = "\n".join(
    [
        "def _add():\n    from jupyter_agent import add_tool",
        *(
            f"    @add_tool\n    def {re.sub(r'[,)]', _TYPED, signature)}: {words!r}"
            for signature, words in _tools
        ),
        "_add()",
    ]
)
