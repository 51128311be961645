"""What the checks on the analysis find, and how it is shown. See docs/checks.md."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..base.markdown import as_text, split_code

#: A kind of mistake, and the column or table in which it was looked for.
Topic = tuple[str, str]

HEADING = "> **Checks**"


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    subject: str = ""
    #: The line of the step that was running.
    line: int = 0
    #: The id of the step's cell. It is set on the findings that go with an answer.
    cell: str = ""

    def stored(self) -> dict[str, str]:
        return {"kind": self.kind, "text": self.text} | ({"cell": self.cell} if self.cell else {})

    def is_about(self, topic: Topic) -> bool:
        """A fix often puts a column under a longer name, such as `amount_clean`."""
        own, other = (
            set(re.findall(r"[^\W_]+", name.lower())) for name in (self.subject, topic[1])
        )
        return self.kind == topic[0] and (own <= other or (bool(other) and other <= own))


def below_answer(findings: Iterable[Finding]) -> str:
    """A block of Markdown to add to an answer, or ""."""
    lines = [f"> - {_as_markdown(finding.text)}" for finding in findings]
    return "\n".join(["\n", HEADING, *lines]) if lines else ""


def without_findings(answer: str) -> str:
    """What the user has written below them stays."""
    return re.sub(rf"(?m)\n*^{re.escape(HEADING)}.*(\n>.*)*", "", answer)


def _as_markdown(text: str) -> str:
    """Names stay in backticks. Everything else may be data, and must not be taken for markup."""
    pieces = split_code(text)
    return "".join(
        piece if is_code else re.sub(r"\S(.*\S)?", lambda words: as_text(words[0]), piece)
        for piece, is_code in pieces
    )
