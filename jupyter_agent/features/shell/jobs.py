"""Background jobs, and what the model is told of a program's output."""

import time
from collections.abc import Sequence

from ...agent.actions import Acted
from ...agent.effects import Effect
from ...agent.events import Notice, Output, Progress
from ...agent.observations import shorten
from ...agent.tool import ToolContext, ToolResult
from .process import FLOOD_CHARACTERS
from .session import Job, JobStart, Session

POLL_SECONDS = 0.1
#: A job that has printed, and then nothing for this long, is taken to wait for input.
QUIET_SECONDS = 0.3
NOTICE_CHARACTERS = 200

FLOODED = (
    f"It was ended after printing {FLOOD_CHARACTERS:,} characters. Send such output to a file."
)
_WITHHELD = "The output is withheld: it may hold data values."


def announce(job: Job, session: Session, context: ToolContext, effects: Sequence[Effect]) -> None:
    session.keep(job)
    lasting = tuple(effect for effect in effects if effect.lasts)
    context.emit(Acted(deed=JobStart(session, job), effects=lasting))
    command = shorten(session.masker()(job.command), NOTICE_CHARACTERS)
    context.emit(Notice(text=f"Background job {job.number}, which no cell repeats: {command}"))


def heard_from(
    job: Job, session: Session, context: ToolContext, seconds: float, *, until_quiet: bool
) -> ToolResult:
    """Waits for the job's end, but no longer than `seconds`, and gives what it has printed."""
    process, began = job.process, time.monotonic()
    context.emit(Progress(text=f"Waiting for job {job.number}"))
    size, grew = 0, began
    while not process.is_over() and not context.interrupts.stopped:
        now = time.monotonic()
        if process.spool.size != size:
            size, grew = process.spool.size, now
        if now - began > seconds or (until_quiet and size and now - grew > QUIET_SECONDS):
            break
        time.sleep(POLL_SECONDS / 2)
    if process.is_over():
        remark = f"Job {job.number} has ended with status {process.status}."
    else:
        remark = f"Job {job.number} is running. To wait for its end, read it with a timeout."
    outputs = masked(process.spool.take(), session)
    return result_of(outputs, [remark, FLOODED * process.flooded], failed=False)


def masked(outputs: list[Output], session: Session) -> list[Output]:
    mask = session.masker()
    return [output | {"text": mask(output["text"])} for output in outputs]


def result_of(outputs: list[Output], remarks: Sequence[str], *, failed: bool) -> ToolResult:
    printed = "".join(output["text"] for output in outputs).rstrip("\n")
    told = " ".join(filter(None, remarks))
    text = "\n".join(filter(None, [printed, told])) or "(no output)"
    safe = "\n".join(filter(None, [_WITHHELD * bool(printed), told])) or "(no output)"
    return ToolResult(text.rstrip(), failed=failed, safe=safe)
