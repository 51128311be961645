"""What an export did and found."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from textwrap import indent
from typing import Any, Literal

Status = Literal["same", "different", "failed", "not run"]


@dataclass(frozen=True)
class Verdict:
    cell_id: str
    #: The cell's place in the input, from 1.
    number: int
    status: Status
    #: The diff, the error, or why it wasn't run.
    detail: str = ""
    #: The likeliest first.
    causes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [self.detail, *(f"Likely cause: {cause}" for cause in self.causes)]
        heading = f"Cell {self.number} ({self.cell_id}): {self.status}"
        return "\n".join([heading, *(indent(line, "    ") for line in lines if line)])


@dataclass(frozen=True)
class ExportReport:
    output: str
    #: False if it was verified, and some cell was not the same.
    ok: bool
    verified: bool
    #: The ids of the code cells that pruning dropped.
    dropped: list[str]
    #: Pruning changed a result, so the whole notebook was exported.
    fell_back: bool
    warnings: list[str]
    verdicts: list[Verdict]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"text": self.text()}

    def text(self, *, with_warnings: bool = True) -> str:
        lines = [f"Warning: {warning}" for warning in self.warnings if with_warnings]
        lines += map(str, self.verdicts)
        if self.fell_back:
            lines.append("Pruning changed a result, so the whole notebook was exported.")
        elif self.dropped:
            lines.append(f"Pruning dropped {len(self.dropped):,} of the code cells.")
        if self.verified:
            lines.append(f"{'Verified' if self.ok else 'Not verified'}: {tally(self.verdicts)}.")
        return "\n".join([*lines, f"Saved {self.output}"])

    def __str__(self) -> str:
        return self.text()


def tally(verdicts: list[Verdict]) -> str:
    counts = Counter(verdict.status for verdict in verdicts)
    return ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "no code to run"
