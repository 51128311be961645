"""What the SDK calls to have a task done or cancelled."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

from a2a.helpers import new_task, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import TaskState

from ...errors import AgentError
from ..handler import Json
from ..runs import KEPT_SECONDS, Runs
from .contexts import Contexts
from .job import Job

# Code that ignores Stop may go on for longer, but its task counts as cancelled by then.
CANCEL_SECONDS = 10
_AFTER_QUESTION = ("question_answered", "run_finished", "error")


class Executor(AgentExecutor):
    """A new task's call has `request`, `kernel` and `may_start_kernel` in its state.

    `go_on` resumes a task whose question has lapsed, and `forget` drops one. Both take its id.
    """

    def __init__(
        self,
        kernels: Any,
        runs: Runs,
        go_on: Callable[[str], Awaitable[None]],
        forget: Callable[[str], Awaitable[None]],
    ) -> None:
        self._contexts, self._runs = Contexts(kernels), runs
        self._go_on, self._forget = go_on, forget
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
        """Returns why it can't, if so."""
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
            self._watch(self._see_out(updater.task_id, stack.pop_all()))
        return ""

    async def _see_out(self, task_id: str, context: AsyncExitStack) -> None:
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
            await self._go_on(task_id)

    def _watch(self, work: Awaitable[None]) -> None:
        self._watchers.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._watchers.discard)


def _updater(context: RequestContext, event_queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(event_queue, context.task_id or "", context.context_id or "")
