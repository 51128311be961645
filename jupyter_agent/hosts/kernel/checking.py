"""`%agent check`: the checks on the analysis, for the cells that the user has run."""

from ...agent.interrupts import Interrupts
from ...analyst.findings import listed
from ...analyst.kernel.executor import kept_backend
from ...base.metadata import is_prompt
from ...base.secrets import Masker
from ...base.text import counted
from ...safety.checks.report import Report
from ...safety.checks.rerun import Rerun
from .conversation import Conversation
from .rebuilding import summarise_cells

#: A cell that took longer than this is not run again, and one that now does is stopped.
MAX_SECONDS = 30


def check(conversation: Conversation) -> None:
    conversation.refuse_if_running()
    history = conversation.cells_run()
    have_run = {cell["source"].strip() for cell in history}
    cells = conversation.read_cells(conversation.origin()) or history
    cells = [c for c in cells if c["cell_type"] == "code" and not is_prompt(c["source"])]
    live, interrupts = conversation.executor.bindings(), Interrupts()
    rerun, masked = Rerun(live), Masker.of(live)
    checked, found, left_out = 0, 0, []
    with interrupts.listening(), kept_backend():
        for cell in (cell for cell in cells if cell["source"].strip()):
            source, name = cell["source"], summarise_cells([cell])
            report, reason = None, "has not run since it was written"
            if source.strip() in have_run:
                reason = f"takes over {MAX_SECONDS} s"
                if (conversation.seconds(source) or 0) <= MAX_SECONDS:
                    report = _within_the_limit(rerun, source, interrupts)
            if report is None:
                rerun.pass_over(source)
                left_out.append(f"Not checked, as it {reason}: {name}")
                continue
            if findings := report.findings():
                print(masked(f"In the cell that ends with {name}:\n{listed(findings)}\n"))
            checked, found = checked + 1, found + len(findings)
            left_out += [f"{name}: {line}" for line in sorted(report.unchecked)]
    outcome = counted(found, "finding") if found else "Nothing was found"
    print(masked("\n".join([f"{outcome} in {counted(checked, 'cell')}.", *left_out])))


def _within_the_limit(rerun: Rerun, source: str, interrupts: Interrupts) -> Report | None:
    try:
        with interrupts.limited(MAX_SECONDS), interrupts.allowed():
            return rerun.check(source)
    except KeyboardInterrupt:
        if interrupts.stopped:
            raise
        return None
