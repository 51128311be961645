"""Stop, timeouts and kernel interrupts, which all arrive as SIGINT.

While a run is `listening`, SIGINT only sets a flag, so the record is never left half written.
It becomes a KeyboardInterrupt inside `allowed` blocks alone: where the run waits for the
model or a tool. IPython swallows that exception, so callers trust the flags instead.

Only the main thread gets signals. A run on another thread, as in a subshell, has the exception
raised in that thread directly. Neither that nor a signal on Windows wakes a blocked call: see
`base/waiting.py`.
"""

import _thread
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from types import FrameType
from typing import TypeVar

from ..base.waiting import on_another_thread

E = TypeVar("E")
T = TypeVar("T")

# Code may swallow a signal, as a finalizer does, so it is sent until the code ends.
REPEAT_SECONDS = 0.7
UNHEARD_SECONDS = 0.3


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class _Clock:
    """A time limit that can stand still."""

    def __init__(self, seconds: float | None, on_end: Callable[[], None]) -> None:
        self._left, self._on_end = seconds, on_end
        self._timer: threading.Timer | None = None

    def start(self) -> None:
        if self._left:
            self._started = time.monotonic()
            self._timer = threading.Timer(self._left, self._on_end)
            self._timer.daemon = True
            self._timer.start()

    def pause(self) -> None:
        if self._timer and self._left:
            self._timer.cancel()
            self._left = max(self._left - (time.monotonic() - self._started), 0.001)
        self._timer = None

    def end(self) -> None:
        self.pause()
        self._left = None


class Interrupts:
    def __init__(self) -> None:
        self.stopped = False
        self.timed_out = False
        #: The seconds for which the clock has stood still, in all.
        self.waited = 0.0
        self._clock = _Clock(None, self._time_out)
        self._listening = False
        self._thread = threading.main_thread()
        self._raising = threading.Lock()
        self._block: threading.Event | None = None  # Set when its `allowed` block ends.
        self._block_began = 0.0
        self._deferring = False
        self._deferred = False
        self._sent = False
        self._heard = threading.Event()

    def is_due(self) -> bool:
        return self.stopped or self.timed_out

    def is_own_thread(self) -> bool:
        """Whether the calling thread is the one that gets the interrupts."""
        return threading.current_thread() is self._thread

    def stop(self) -> None:
        """End the run. Safe from any thread."""
        self.stopped = True
        if block := self._block:
            threading.Thread(target=self._signal_until, args=(block,), daemon=True).start()

    @contextmanager
    def listening(self) -> Iterator[None]:
        if self._listening:
            yield
            return
        self._thread = threading.current_thread()
        previous = signal.signal(signal.SIGINT, self._handle) if _on_main_thread() else None
        self._listening = True
        try:
            yield
        finally:
            self._listening = False
            if _on_main_thread():
                signal.signal(signal.SIGINT, previous or signal.default_int_handler)

    @contextmanager
    def limited(self, seconds: float | None) -> Iterator[None]:
        """After `seconds`, interrupt the `allowed` blocks inside this one."""
        self.timed_out = False
        self._clock, outer = (clock := _Clock(seconds, self._time_out)), self._clock
        clock.start()
        try:
            yield
        finally:
            clock.end()
            self._clock = outer

    @contextmanager
    def paused(self) -> Iterator[None]:
        clock, began = self._clock, time.monotonic()
        clock.pause()
        try:
            yield
        finally:
            self.waited += time.monotonic() - began
            clock.start()

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Let Stop and the time limit raise KeyboardInterrupt in this block."""
        block, outer = threading.Event(), self._block
        self._block_began = self._block_began if outer else time.time()
        try:
            self._block = block
            if self.is_due():
                raise KeyboardInterrupt
            yield
        finally:
            self._block = outer
            block.set()
            self._receive_raised()
            if outer and self.stopped:  # The code around may swallow this interrupt.
                _thread.start_new_thread(self._signal_until, (outer, REPEAT_SECONDS))
            if self.is_due():
                _release_logging()

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Hold an interrupt back until the end of this block."""
        if self._deferring or not self.is_own_thread():
            yield
            return
        self._deferring = True
        try:
            self._receive_raised()
            yield
        finally:
            self._deferring = False
        if self._deferred:
            self._deferred = False
            raise KeyboardInterrupt

    def relay(
        self, work: Generator[E, None, T], timeout: float | None = None
    ) -> Generator[E, None, T]:
        """Pass on what `work` yields, letting Stop and `timeout` interrupt it wherever it waits."""
        if self._listening and not self._is_woken():
            work = on_another_thread(work)
        with closing(work), self.limited(timeout):
            while True:
                try:
                    with self.allowed():
                        event = next(work)
                except StopIteration as done:
                    result: T = done.value
                    return result
                except KeyboardInterrupt as interrupt:
                    # If it came between two events, `work` may have a last one: what it used.
                    yield work.throw(interrupt)
                    raise
                yield event

    def _is_woken(self) -> bool:
        """Whether an interrupt ends a call that is blocked."""
        return self._thread is threading.main_thread() and _can_signal_threads()

    def _handle(self, signum: int, frame: FrameType | None) -> None:
        if not self._sent:
            if self._block and not self.stopped:
                # Not `threading`, whose locks the interrupted code may hold.
                _thread.start_new_thread(self._signal_until, (self._block, REPEAT_SECONDS))
            self.stopped = True
        self._sent = False
        self._heard.set()
        if self._block is None:
            return
        if not self._deferring:
            raise KeyboardInterrupt
        self._deferred = True

    def _time_out(self) -> None:
        self.timed_out = True
        if block := self._block:
            self._signal_until(block)

    def _signal_until(self, block: threading.Event, delay: float = 0) -> None:
        block.wait(delay)
        while self._listening and not block.is_set():
            self._heard.clear()
            if self._thread is threading.main_thread():
                self._sent = True
                _signal_main_thread()
            else:
                self._raise_in_thread()
            if not self._heard.wait(UNHEARD_SECONDS) and not block.is_set():
                # Windows can't send SIGINT to one process, and a subshell's programs ignore it.
                number = signal.SIGINT if self._is_woken() else signal.SIGTERM
                _signal_children(number, since=self._block_began)
            block.wait(REPEAT_SECONDS)
        self._sent = False

    def _raise_in_thread(self) -> None:
        """What `_handle` does for the main thread."""
        import ctypes

        with self._raising:
            if self._block is None:
                self._heard.set()
            elif self._deferring:
                self._deferred = True
                self._heard.set()
            else:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(KeyboardInterrupt)
                )

    def _receive_raised(self) -> None:
        """An exception that another thread is just raising arrives here, and no later."""
        with self._raising:
            pass


def _release_logging() -> None:
    """An interrupt during a fork leaves logging's lock held, and every other thread waiting."""
    with suppress(AttributeError, RuntimeError):  # This thread doesn't hold it.
        logging._lock.release()  # type: ignore[attr-defined]


def _can_signal_threads() -> bool:
    return hasattr(signal, "pthread_kill")  # Windows has none.


def _signal_main_thread() -> None:
    if sys.platform != "win32" and _can_signal_threads():
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        signal.raise_signal(signal.SIGINT)  # Unlike `interrupt_main`, this ends a `time.sleep`.


def _signal_children(number: int, since: float) -> None:
    """The run may be deaf while it waits for a program, as in `os.system`, so that must end."""
    import psutil

    if sys.platform != "win32":
        since -= 1  # Start times count from a boot time that is rounded down to the second.
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            # Servers and the engine have sessions of their own, to be out of reach.
            is_in_reach = sys.platform == "win32" or os.getsid(child.pid) == os.getsid(0)
            if is_in_reach and child.create_time() >= since:
                child.send_signal(number)
