"""Waiting for a command in the foreground: its timeout, Stop, and its output meanwhile."""

import subprocess
from collections.abc import Callable

from ..agent.events import Output, StepStatus
from ..agent.tool import ToolContext
from .jobs import FLOODED, POLL_SECONDS, masked
from .reading import may_fetch_secrets
from .session import Job, Session

Show = Callable[[list[Output]], None]


def wait_for(
    job: Job, session: Session, context: ToolContext, timeout: float, show: Show | None
) -> tuple[StepStatus, str]:
    """A command that ends by itself leaves its state. Any other is ended, with all it started."""
    status: StepStatus = "stopped"
    try:
        # A secret that it fetches is known, and can be masked, only once it has ended.
        show = None if may_fetch_secrets(job.command) else show
        status, error = _wait(job, session, context, timeout, show)
    finally:
        if status not in ("ok", "error"):
            job.process.end()
        session.learn_secrets(job)
        if status in ("ok", "error"):
            session.adopt_state(job)
    if not job.process.is_over():
        job.process.drain()
    return status, error


def _wait(
    job: Job, session: Session, context: ToolContext, timeout: float, show: Show | None
) -> tuple[StepStatus, str]:
    process, interrupts = job.process, context.interrupts
    # Only the flags are read, so that an interrupt can't fall between a start and its record.
    with interrupts.limited(timeout):
        while process.status is None and not interrupts.is_due():
            process.pause(POLL_SECONDS)
            if show and (fresh := process.spool.fresh()):
                show(masked(fresh, session))
    timed_out, interrupts.timed_out = interrupts.timed_out, False
    if process.status is None and interrupts.stopped:
        return "stopped", "Stopped by the user."
    if process.status is None and timed_out:
        return "timeout", f"Timed out after {timeout:g} s, and was ended."
    if process.flooded:
        return "stopped", FLOODED
    return ("error", f"Exit status {process.status}.") if process.status else ("ok", "")


def as_raised(status: int, source: str) -> Output:
    """What running the cell raises."""
    error = subprocess.CalledProcessError(status, source.partition("\n")[2].encode() + b"\n")
    line = f"{type(error).__name__}: exit status {status}"
    named = {"ename": type(error).__name__, "evalue": str(error)}
    return {"output_type": "error", **named, "traceback": [line]}
