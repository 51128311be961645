"""`%agent check`: the checks on the analysis, for the cells that the user has run."""

from ...agent.interrupts import Interrupts
from ...analyst.kernel.executor import kept_backend
from ...base.metadata import is_prompt
from ...base.secrets import Masker
from ...base.text import counted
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
    cells = [cell for cell in cells if cell["cell_type"] == "code" and cell["source"].strip()]
    live, interrupts = conversation.executor.bindings(), Interrupts()
    rerun, masked = Rerun(live), Masker.of(live)
    checked, found, left_out = 0, 0, []
    with interrupts.listening(), kept_backend():
        for cell in (cell for cell in cells if not is_prompt(cell["source"])):
            source, name = cell["source"], summarise_cells([cell])
            if source.strip() not in have_run:
                left_out.append(f"Not checked, as it has not run since it was written: {name}")
                rerun.pass_over(source)
                continue
            try:
                if (conversation.seconds(source) or 0) > MAX_SECONDS:
                    raise TimeoutError
                with interrupts.limited(MAX_SECONDS), interrupts.allowed():
                    report = rerun.check(source)
            except (KeyboardInterrupt, TimeoutError):
                if interrupts.stopped:
                    raise KeyboardInterrupt from None
                left_out.append(f"Not checked, as it takes over {MAX_SECONDS} s: {name}")
                rerun.pass_over(source)
                continue
            findings = report.findings()
            checked, found = checked + 1, found + len(findings)
            if findings:
                print(
                    masked(
                        "\n".join(
                            [
                                f"In the cell that ends with {name}:",
                                *(f"- {one.text}" for one in findings),
                                "",
                            ]
                        )
                    )
                )
            left_out += [f"{name}: {line}" for line in sorted(report.unchecked)]
    outcome = counted(found, "finding") if found else "Nothing was found"
    print(f"{outcome} in {counted(checked, 'cell')}.")
    for line in left_out:
        print(masked(line))
