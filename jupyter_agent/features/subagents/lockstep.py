"""Running sub-agents side by side: all think at once, and then each acts in turn.

So their cells are in the order in which they ran, however fast each one's model is.
"""

import threading
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from ...agent import events
from ...agent.tool import ToolContext
from .subagent import ReadyToAct, SubAgent, Waiting

# How often a silent model's time limit is looked at.
POLL_SECONDS = 0.2

_KEPT_TO_ITSELF = (
    events.RunStarted,
    events.MessageAdded,
    events.Compacted,
    events.TextDelta,
    Waiting,
    ReadyToAct,
)

Stream = Generator[events.Event, None, None]


def run_in_lockstep(
    team: Sequence[tuple[SubAgent, str]],
    context: ToolContext,
    woken: threading.Event,
) -> None:
    """`team` has each with its task, as the user is to see it.

    Stop raises KeyboardInterrupt, once all have ended.
    """
    with ExitStack() as stack:
        streams = []
        for agent, task in team:
            state = events.SubAgentChanged(
                id=f"{id(agent):x}", name=agent.name, status="running", task=task
            )
            listener = partial(_pass_on, context, state)
            streams.append(stack.enter_context(closing(agent.stream(agent.step, (), listener))))
        ready = _think(streams, context, woken)
        while ready:
            # Each goes through its calls, and stops short of its next request.
            acted = [stream for stream in ready if _advance(stream, (events.ModelCalled,))]
            ready = _think(acted, context, woken)
    if context.interrupts.stopped:
        raise KeyboardInterrupt


def _think(streams: list[Stream], context: ToolContext, woken: threading.Event) -> list[Stream]:
    """Returns those that have calls to make, in their order."""
    thinking, ready = list(streams), []
    while True:
        woken.clear()
        for stream in list(thinking):
            event = _advance(stream, (Waiting, ReadyToAct))
            if not isinstance(event, Waiting):
                thinking.remove(stream)
                ready += [stream] * bool(event)
        if not thinking:
            return [stream for stream in streams if stream in ready]
        context.interrupts.timed_out = False  # Of some step, which has been told so.
        with context.interrupts.allowed():
            woken.wait(POLL_SECONDS)


def _advance(stream: Stream, until: tuple[type[events.Event], ...]) -> events.Event | None:
    return next((event for event in stream if isinstance(event, until)), None)


def _pass_on(context: ToolContext, state: events.SubAgentChanged, event: events.Event) -> None:
    if isinstance(event, events.RunStarted):
        context.emit(state)
    elif isinstance(event, events.RunFinished):
        ended = "stopped" if event.stop_reason == "stopped" else "failed"
        context.emit(replace(state, status="done" if event.answer else ended))
    elif isinstance(event, events.StepStarted):
        context.emit(replace(event, details={**event.details, "agent": state.name}))
    elif not isinstance(event, _KEPT_TO_ITSELF):
        context.emit(event)
