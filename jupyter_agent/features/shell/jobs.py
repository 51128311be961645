"""Background jobs, and what the model is remark of a program's output."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ...agent.actions import ActionTaken
from ...agent.effects import Effect
from ...agent.events import Notice, Progress
from ...agent.observations import shorten
from ...agent.tool import ToolContext, ToolResult
from ...base.metadata import Output
from ...safety.guard.shell import files_in
from .process import FLOOD_CHARACTERS
from .session import Job, JobStart, Session

POLL_SECONDS = 0.1
#: A job that has printed, and then nothing for this long, is taken to wait for input.
QUIET_SECONDS = 0.3
NOTICE_CHARACTERS = 200
SAMPLE_BYTES = 8192

FLOODED = (
    f"It was ended after printing {FLOOD_CHARACTERS:,} characters. Send such output to a file."
)
_WITHHELD = "The output is withheld: it may hold data values."


def announce(job: Job, session: Session, context: ToolContext, effects: Sequence[Effect]) -> None:
    session.keep(job)
    lasting = tuple(effect for effect in effects if effect.lasts)
    context.emit(ActionTaken(action=JobStart(session, job), effects=lasting))
    command = shorten(session.masker()(job.command), NOTICE_CHARACTERS)
    context.emit(Notice(text=f"Background job {job.number}, which no cell repeats: {command}"))


def read_job(
    job: Job, session: Session, context: ToolContext, seconds: float, *, until_quiet: bool
) -> ToolResult:
    """Waits for the job's end, but no longer than `seconds`, and gives what it has printed."""
    process, began = job.process, time.monotonic()
    context.emit(Progress(text=f"Waiting for job {job.number}"))
    size, last_output = 0, began
    while not process.is_over() and not context.interrupts.stopped:
        now = time.monotonic()
        if process.output.size != size:
            size, last_output = process.output.size, now
        if now - began > seconds or (until_quiet and size and now - last_output > QUIET_SECONDS):
            break
        time.sleep(POLL_SECONDS / 2)
    if process.is_over():
        remark = f"Job {job.number} has ended with status {process.status}."
    else:
        remark = f"Job {job.number} is running. To wait for its end, read it with a timeout."
    outputs = masked(process.output.take(), session)
    return result_of(outputs, [remark, FLOODED if process.flooded else ""], failed=False)


def masked(outputs: list[Output], session: Session) -> list[Output]:
    mask = session.masker()
    return [output | {"text": mask(output["text"])} for output in outputs]


def result_of(outputs: list[Output], remarks: Sequence[str], *, failed: bool) -> ToolResult:
    printed = "".join(output["text"] for output in outputs).rstrip("\n")
    remark = " ".join(filter(None, remarks))
    text = "\n".join(filter(None, [printed, remark])) or "(no output)"
    safe = "\n".join(filter(None, [_WITHHELD if printed else "", remark])) or "(no output)"
    return ToolResult(text.rstrip(), failed=failed, safe=safe)


def with_whole_lines(result: ToolResult, command: str, folder: str) -> ToolResult:
    """Excel on a Mac ends lines with a lone CR. Printed, they would pass for a progress bar."""
    names = [os.path.basename(path) for path in files_in(command, folder) if _has_only_cr(path)]
    if not names:
        return result
    text = result.text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
    remark = f"Lines end in \\r in {', '.join(names)}, so head, grep and wc see only one."
    return replace(result, text=f"{text}\n{remark}")


def _has_only_cr(path: str) -> bool:
    # A file without a size may be a special one, such as in /proc, and reading it may block.
    with suppress(OSError):
        if os.path.getsize(path):
            with open(path, "rb") as file:
                start = file.read(SAMPLE_BYTES)
            return start.count(b"\r") > 1 and b"\n" not in start and b"\0" not in start
    return False
