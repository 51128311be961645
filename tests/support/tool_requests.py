"""500 tools, and requests that are each labelled with the right one. All model-written."""

import re
from pathlib import Path

_TYPED = r": str\g<0>"
_FIXTURES = Path(__file__).parents[1] / "fixtures"


def _pairs(text):
    return [line.split(": ", 1) for line in text.splitlines() if line and line[0] != "#"]


_tools, _paraphrased = map(
    _pairs, (_FIXTURES / "tool_requests.txt").read_text("utf-8").split("## requests")
)
#: Pairs of a tool's name and a request, by how they are worded.
REQUESTS = {
    "in the team's own terms": _pairs(
        (_FIXTURES / "tool_requests_in_house.txt").read_text("utf-8")
    ),
    "in other words": _paraphrased,
}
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
