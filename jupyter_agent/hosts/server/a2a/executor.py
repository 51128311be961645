"""What the SDK calls to run or cancel a task, with the kernel that the task's context has."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from a2a.helpers import new_raw_part, new_task, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import Message, TaskState
from jupyter_core.utils import ensure_async
from nbformat import from_dict, writes
from nbformat.v4 import new_markdown_cell, new_notebook

from ....base.errors import AgentError
from ....base.markdown import fenced
from ....base.metadata import Cell
from ....notebook.files import KERNELSPEC
from ..handler import Json
from ..kernel_connection import find_kernel
from ..runs import KEPT_SECONDS, Run, Runs

#: Counts only the kernels that were started for contexts.
MAX_KERNELS = 8
IDLE_SECONDS = 1800

NOTEBOOK_TYPE = "application/x-ipynb+json"
#: Our key in a message's metadata. The other keys are the client's own.
KEY = "jupyter_agent"

_FACTS = ("stop_reason", "untraced", "warnings", "usage")

# Code that ignores Stop may go on for longer, but its task counts as cancelled by then.
CANCEL_SECONDS = 10
_AFTER_QUESTION = ("question_answered", "run_finished", "error")


@dataclass
class Context:
    """An A2A context is a kernel, and the cells that its tasks have run there."""

    kernel_id: str
    #: The kernel was started for it, and ends with it.
    owns_kernel: bool
    cells: list[Cell] = field(default_factory=list)
    open_tasks: int = 0
    expiry: asyncio.Task[None] | None = None


class Contexts:
    def __init__(self, kernels: Any) -> None:
        self._kernels = kernels
        #: The one that has been idle for longest comes first.
        self._contexts: dict[str, Context] = {}
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def use(self, name: str, kernel_id: str, may_start: bool) -> AsyncIterator[Context]:
        """For as long as a task's run lasts. `kernel_id` is the one that it names, if any."""
        async with self._lock:
            old = self._contexts.get(name)
            if old and not old.open_tasks and old.kernel_id not in self._kernels:
                await self._end(name)
            context = self._contexts.get(name) or await self._new(kernel_id, may_start)
            if kernel_id not in ("", context.kernel_id):
                raise AgentError("This context has another kernel. Leave out its contextId.")
            self._contexts[name] = context
            context.open_tasks += 1
            if context.expiry:
                context.expiry.cancel()
        try:
            yield context
        finally:
            context.open_tasks -= 1
            if not context.open_tasks:
                self._contexts[name] = self._contexts.pop(name)
                context.expiry = asyncio.create_task(self._expire(name))

    async def _new(self, kernel_id: str, may_start: bool) -> Context:
        if kernel_id:
            find_kernel(self._kernels, kernel_id)
            return Context(kernel_id, owns_kernel=False)
        if not may_start:
            raise AgentError("You may not start a kernel here. Name one in the message's metadata.")
        await self._make_room()
        try:
            started = await ensure_async(self._kernels.start_kernel(path=""))
        except Exception as error:  # Each kind of kernel manager has its own.
            raise AgentError(f"No kernel could be started ({error!r}).") from None
        return Context(started, owns_kernel=True)

    async def _make_room(self) -> None:
        own = {name: one for name, one in self._contexts.items() if one.owns_kernel}
        if len(own) < MAX_KERNELS:
            return
        idle = next((name for name, one in own.items() if not one.open_tasks), None)
        if idle is None:
            raise AgentError(f"{MAX_KERNELS} contexts are at work. Wait, or cancel a task.")
        await self._end(idle)

    async def _expire(self, name: str) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        async with self._lock:
            await self._end(name)

    async def _end(self, name: str) -> None:
        context = self._contexts.pop(name)
        if context.expiry and context.expiry is not asyncio.current_task():
            context.expiry.cancel()
        if context.owns_kernel and context.kernel_id in self._kernels:
            await ensure_async(self._kernels.shutdown_kernel(context.kernel_id))


class Job:
    """One task's run, whose events become the task's states and artifacts."""

    def __init__(self, run: Run, context: Context, prompt: str) -> None:
        self.run, self._context, self._prompt = run, context, prompt
        #: What the client has been asked and has not answered.
        self.question: Json | None = None
        #: A question has lapsed, so a late answer might be taken for the next one's.
        self.has_lapsed = False
        self._is_cancelled = self._has_ended = False
        self._reported = 0
        self._reporting = asyncio.Lock()

    async def report(self, updater: TaskUpdater) -> None:
        """Until the run ends or asks something."""
        async with self._reporting:
            while not self._has_ended and not self.question:
                event = await self.run.record.event(self._reported)
                self._reported += 1
                await self._report_event(event, updater)

    async def cancel(self, updater: TaskUpdater) -> None:
        self._is_cancelled, self.question = True, None
        await self.run.stop()
        await self.report(updater)

    async def _report_event(self, event: Json, updater: TaskUpdater) -> None:
        match event["type"]:
            case "run_started" | "question_answered":
                await updater.start_work()
            case "step_started":
                await updater.start_work(_message(updater, fenced(event["code"], "python")))
            case "notice":
                await updater.start_work(_message(updater, event["text"]))
            case "question_asked" if not self._is_cancelled:
                self.question = event
                await updater.requires_input(_message(updater, _question_text(event), event))
            case "error":
                self._has_ended = True
                await updater.failed(_message(updater, event["message"]))
            case "run_finished":
                self._has_ended = True
                await self._finish(event, updater)

    async def _finish(self, event: Json, updater: TaskUpdater) -> None:
        facts = {name: event.get(name) for name in _FACTS}
        if event["answer"]:
            answer = new_text_part(event["answer"], "text/markdown")
            await updater.add_artifact([answer], name="answer", metadata={KEY: facts})
        if event["cells"]:
            self._context.cells += [new_markdown_cell(fenced(self._prompt, "text"))]
            self._context.cells += event["cells"]
            file = new_raw_part(_as_file(self._context.cells), NOTEBOOK_TYPE, "analysis.ipynb")
            await updater.add_artifact([file], name="notebook")
        reason = event["stop_reason"]
        if reason == "answered":
            await updater.complete()
        else:
            why = event["error"] or f"The run ended before it was done ({reason})."
            end = updater.cancel if reason == "stopped" else updater.failed
            await end(_message(updater, why, facts))


def _message(updater: TaskUpdater, text: str, facts: Json | None = None) -> Message:
    metadata = {KEY: facts} if facts else None
    return updater.new_agent_message([new_text_part(text, "text/markdown")], metadata)


def _question_text(question: Json) -> str:
    parts = [question["text"], question["code"] and fenced(question["code"])]
    parts += [f"- {option}" for option in question["options"]]
    if "reply" not in question["choices"]:
        parts.append(f"Begin your answer with one of: {', '.join(question['choices'])}.")
    return "\n\n".join(filter(None, parts))


def _as_file(cells: list[Cell]) -> bytes:
    notebook = new_notebook(cells=from_dict(cells), metadata={"kernelspec": KERNELSPEC})
    text: str = writes(notebook)
    return text.encode(errors="replace")


class Executor(AgentExecutor):
    """A new task's call has `request`, `kernel` and `may_start_kernel` in its state.

    `resume` resumes a task whose question has lapsed, and `forget` drops one. Both take its id.
    """

    def __init__(
        self,
        kernels: Any,
        runs: Runs,
        resume: Callable[[str], Awaitable[None]],
        forget: Callable[[str], Awaitable[None]],
    ) -> None:
        self._contexts, self._runs = Contexts(kernels), runs
        self._resume, self._forget = resume, forget
        self.jobs: dict[str, Job] = {}
        self._watchers: set[asyncio.Task[None]] = set()

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        updater = _updater(context, event_queue)
        if not context.current_task:
            # Before the task is known, so that whoever cancels it finds its run.
            refusal = await self._start(context, updater)
            history = [context.message] if context.message else []
            state = TaskState.TASK_STATE_SUBMITTED
            await event_queue.enqueue_event(
                new_task(updater.task_id, updater.context_id, state, history=history)
            )
            if refusal:
                return await updater.reject(updater.new_agent_message([new_text_part(refusal)]))
        job = self.jobs[updater.task_id]
        await job.report(updater)
        if job.question:
            self._watch(self._resume_unanswered(updater.task_id, job, job.question))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        updater = _updater(context, event_queue)
        with suppress(TimeoutError, AgentError, KeyError):
            async with asyncio.timeout(CANCEL_SECONDS):
                return await self.jobs[updater.task_id].cancel(updater)
        await updater.cancel()

    async def _start(self, call: RequestContext, updater: TaskUpdater) -> str:
        """Returns the reason for a refusal, or an empty string."""
        state = call.call_context.state
        use = self._contexts.use(updater.context_id, state["kernel"], state["may_start_kernel"])
        async with AsyncExitStack() as stack:
            try:
                context = await stack.enter_async_context(use)
                run = self._runs.start(context.kernel_id, state["request"])
            except AgentError as error:
                self._watch(self._forget_refused(updater.task_id))
                return str(error)
            self.jobs[updater.task_id] = Job(run, context, state["request"]["prompt"])
            self._watch(self._clean_up_after(updater.task_id, stack.pop_all()))
        return ""

    async def _clean_up_after(self, task_id: str, context: AsyncExitStack) -> None:
        run = self.jobs[task_id].run
        async with context:
            await asyncio.wait([run.task])
        await run.forgotten.wait()
        del self.jobs[task_id]
        await self._forget(task_id)

    async def _forget_refused(self, task_id: str) -> None:
        await asyncio.sleep(KEPT_SECONDS)
        await self._forget(task_id)

    async def _resume_unanswered(self, task_id: str, job: Job, question: Json) -> None:
        """A run goes on when no answer comes, and its task must not be left waiting."""
        number = question["number"]
        while (await job.run.record.event(number))["type"] not in _AFTER_QUESTION:
            number += 1
        if job.question is question:
            job.question, job.has_lapsed = None, True
            await self._resume(task_id)

    def _watch(self, work: Awaitable[None]) -> None:
        self._watchers.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._watchers.discard)


def _updater(context: RequestContext, event_queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(event_queue, context.task_id or "", context.context_id or "")
