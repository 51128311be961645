"""The browser's start, how soon Stop ends it, and what an endless page costs.

Run by `make bench-speed`. The status is 1 if a target is missed.
"""

import sys
import threading
import time

import psutil

from jupyter_agent.features.web.worker import memory_of

from support.kernel import wait_until
from support.web import SALES, Site, Web, alive, endless, silent

STOP_SECONDS, KERNEL_MB = 1, 100


def seconds(work):
    began = time.perf_counter()
    result = work()
    assert not result.failed, result.text
    return time.perf_counter() - began


def growth_mb(work):
    """The most that this process, which stands for the kernel, grows by meanwhile."""
    own, done = psutil.Process(), threading.Event()
    sizes = [own.memory_info().rss]

    def sample():
        while not done.wait(0.005):
            sizes.append(own.memory_info().rss)

    threading.Thread(target=sample).start()
    try:
        took = seconds(work)
    finally:
        done.set()
    return (max(sizes) - sizes[0]) / 1e6, took


def stop_seconds(web, site):
    started, times = psutil.Process().children(recursive=True), []
    url = site.serve(silent, "/silent")

    def stop():
        wait_until(lambda: site.asked[-1].path == "/silent")
        times.append(time.perf_counter())
        web.context.interrupts.stop()

    threading.Thread(target=stop).start()
    web.browse("goto", value=url)
    assert not alive(started)
    return time.perf_counter() - times[0]


def main():
    with Site() as site:
        web = Web().begin(rules=f"deny network, allow network:{site.place}")
        page, no_end = site.serve(SALES), site.serve(endless())
        web.fetch(page)
        first, second = (seconds(lambda: web.browse("goto", value=page)) for _ in range(2))
        print(f"The first page: {first:.1f} s; the next: {second:.2f} s")
        fetched, took = growth_mb(lambda: web.fetch(no_end))
        print(f"An endless page, fetched: {took:.1f} s, {fetched:.0f} MB (target {KERNEL_MB})")
        browsed, took = growth_mb(lambda: web.browse("goto", value=no_end))
        apart = memory_of(psutil.Process().children()[0]) / 1e6
        print(f"Browsed: {took:.1f} s, {browsed:.0f} MB in the kernel, {apart:.0f} in the browser")
        stopped = stop_seconds(web, site)
        print(f"From Stop until no process is left: {stopped:.2f} s (target {STOP_SECONDS})")
    return stopped > STOP_SECONDS or max(fetched, browsed) > KERNEL_MB


if __name__ == "__main__":
    sys.exit(main())
