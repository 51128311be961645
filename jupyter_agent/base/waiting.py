"""Waits that an interrupt can end on Windows and off the main thread too.

There, nothing wakes a blocked thread: an interrupt takes effect only when Python code runs again.
So each wait here is made of short ones.
"""

import math
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing, suppress
from contextvars import copy_context
from functools import partial, wraps
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

E = TypeVar("E")
T = TypeVar("T")

SLICE_SECONDS = 0.1
#: How long interrupted work has to reach its next event, before it is left behind.
LAST_EVENT_SECONDS = 0.3


def take(queue: "SimpleQueue[T]", timeout: float = math.inf) -> T:
    """The next item, or a TimeoutError."""
    deadline = time.monotonic() + timeout
    while True:
        left = max(deadline - time.monotonic(), 0)
        with suppress(Empty):
            return queue.get(timeout=min(left, SLICE_SECONDS))
        if not left:
            raise TimeoutError


def result_of(future: "Future[T]", timeout: float = math.inf) -> T:
    done: SimpleQueue[object] = SimpleQueue()
    future.add_done_callback(done.put)
    take(done, timeout)
    return future.result()


def sleep_in_slices(sleep: Callable[[float], None]) -> Callable[[float], None]:
    @wraps(sleep)
    def sliced(seconds: float, /) -> None:
        deadline = time.monotonic() + seconds
        sleep(min(seconds, SLICE_SECONDS))
        while (left := deadline - time.monotonic()) > 0:
            sleep(min(left, SLICE_SECONDS))

    return sliced


def on_another_thread(work: Generator[E, None, T]) -> Generator[E, None, T]:
    """Acts as `work` does, but an interrupt needn't wait for a read that is blocked in `work`.

    Work that was left behind is closed once its read returns.
    """
    calls: SimpleQueue[tuple[Callable[[], E], Future[E]] | None] = SimpleQueue()

    def serve() -> None:
        with closing(work):
            while call := calls.get():
                function, future = call
                try:
                    future.set_result(function())
                except BaseException as error:
                    future.set_exception(error)

    def submit(function: Callable[[], Any]) -> "Future[E]":
        future: Future[E] = Future()
        calls.put((function, future))
        return future

    threading.Thread(target=copy_context().run, args=(serve,), daemon=True).start()
    try:
        while True:
            yield result_of(submit(partial(next, work)))
    except StopIteration as done:
        result: T = done.value
        return result
    except KeyboardInterrupt:
        with suppress(TimeoutError, StopIteration):
            yield result_of(submit(partial(work.throw, KeyboardInterrupt)), LAST_EVENT_SECONDS)
        raise
    finally:
        calls.put(None)
