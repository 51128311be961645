"""Our overhead beside that of smolagents' ToolCallingAgent and Jupyter AI's %%ai.

Each runs in a real kernel of its own environment, with a scripted model that replies at once.
Run by `make bench-speed`; an argument is the number of rounds. The status is 1 on a missed target.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from benchmarks.peers.environments import python_of, variables

from support.kernel import PATIENCE, Kernel
from support.model_server import ModelServer
from support.replies import Raw, Reply, call, code

STEPS = 15
SMALL = {"variables": 20, "cells": 20, "turns": 10}
SIZES = {"1x": SMALL} | {f"10x {name}": SMALL | {name: 10 * n} for name, n in SMALL.items()}
ANSWER = "It is heavy. " * 10
PER_STEP = "CPU time a step, ms"

FRAME = """\
import numpy as np, pandas as pd
df = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 6)), columns=list("abcdef"))"""
VALUES = ("df.head({n})", "list(range({n}))", "{n} / 7", "'text {n}'")
SMOLAGENTS = '''\
from smolagents import LogLevel, OpenAIModel, ToolCallingAgent, tool

@tool
def python(code: str) -> str:
    """Evaluates an expression among the user's variables.

    Args:
        code: The expression.
    """
    return repr(eval(code, globals()))

model = OpenAIModel("scripted", api_base="{url}")
agent = ToolCallingAgent([python], model, verbosity_level=LogLevel.OFF)'''
JUPYTER_AI = """\
%load_ext jupyter_ai_magic_commands
%ai alias scripted openai/scripted --api-base {url}"""


def whole(text=None, *calls):
    """A reply in one piece, since neither peer streams by default."""
    listed = [
        {"id": f"call_{time.monotonic_ns()}", "type": "function"}
        | {"function": {"name": name, "arguments": arguments}}
        for name, arguments in calls
    ]
    message = {"role": "assistant", "content": text} | ({"tool_calls": listed} if calls else {})
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return Raw(200, {"id": "1", "model": "scripted", "choices": [choice], "usage": usage})


class System(NamedTuple):
    #: Its environment. Ours is this one.
    peer: str
    loading: str
    prompt: str
    #: From code to the reply that runs it. %%ai runs none.
    step: Callable | None
    answer: Reply | Raw


SYSTEMS = {
    "jupyter_agent": System("", "%load_ext jupyter_agent", "%%agent\n{}", code, Reply(ANSWER)),
    "smolagents": System(
        "smolagents",
        SMOLAGENTS,
        "agent.run({!r}, reset=False)",
        lambda source: whole(None, call("python", code=source)),
        whole(None, call("final_answer", answer=ANSWER)),
    ),
    "%%ai": System("jupyter-ai", JUPYTER_AI, "%%ai scripted\n{}", None, whole(ANSWER)),
}


class PeersKernel(Kernel):
    def __init__(self, folder, environment, python):
        specs = KernelSpecManager(kernel_dirs=[])
        self.manager = KernelManager(kernel_name="python3", kernel_spec_manager=specs)
        self.manager.kernel_spec.argv[0] = str(python)
        self.manager.start_kernel(
            cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self.client = self.manager.blocking_client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)
        self.cells = []


class Moment(NamedTuple):
    wall: float
    cpu: float
    characters: int


class Session:
    def __init__(self, system, kernel, model):
        self.system, self.kernel, self.model = system, kernel, model
        self.process, self.serial = psutil.Process(kernel.manager.provisioner.pid), 0

    def now(self, request=None):
        wall, cpu = time.perf_counter(), sum(self.process.cpu_times()[:2])
        return Moment(wall * 1000, cpu * 1000, len(json.dumps(request)))

    def run(self, source):
        ran = self.kernel.run(source)
        assert ran.ok, ran.text

    def ask(self, steps):
        """The moments of its start, of each of its requests, and of its end."""
        numbers = range(self.serial, self.serial + steps * bool(self.system.step))
        self.serial += steps
        lines = [self.system.step(f"int(df.a.count()) + {1000 * n}") for n in numbers]
        for line in (*lines, self.system.answer):
            self.model.script(lambda body, line=line: moments.append(self.now(body)) or line)
        moments = [self.now()]
        self.run(self.system.prompt.format(f"Add {self.serial} to the count of a in df."))
        assert not self.model.lines, self.model.refused
        # So that a step that failed, and cost less, can't pass for one that ran.
        assert not lines or str(1000 * self.serial) in self.model.sent(), self.model.sent()[-500:]
        return [*moments, self.now()]


def measure(system, size):
    # As "embedded", it takes the peers' sampling options.
    model = ModelServer("embedded" if system.peer else "")
    with tempfile.TemporaryDirectory() as folder, closing(model):
        environment = variables(Path(folder), "none")
        if system.peer:
            kernel = PeersKernel(folder, environment, python_of(system.peer))
        else:
            ours = {"JUPYTER_AGENT_BASE_URL": model.url, "JUPYTER_AGENT_MODEL": "scripted"}
            ours["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
            kernel = Kernel(folder, environment | ours)
        with closing(kernel):
            yield from _measure(Session(system, kernel, model), size)


def _measure(session, size):
    session.run(FRAME)
    values = (f"v{n} = {VALUES[n % 4].format(n=n)}" for n in range(size["variables"] - 1))
    session.run("\n".join(values))
    for number in range(size["cells"] - 2):
        cell = session.kernel.add(f"df.b.head(3) * {number}")
        cell.outputs = session.kernel.execute(cell.source).outputs
    before = session.now()
    session.run(session.system.loading.format(url=session.model.url))
    yield "Loading, ms of CPU", session.now().cpu - before.cpu
    turns = [session.ask(1) for _ in range(size["turns"])]
    start, request, *_ = turns[0]
    yield "To the first request, ms", request.wall - start.wall
    yield "To a later prompt's request, ms", median(t[1].wall - t[0].wall for t in turns[-5:])
    yield "CPU time a prompt, ms", mean(turn[-1].cpu - turn[0].cpu for turn in turns[-5:])
    if session.system.step:
        _, first, *_, last, _ = session.ask(STEPS)
        yield PER_STEP, (last.cpu - first.cpu) / STEPS
        yield "Time a step, ms", (last.wall - first.wall) / STEPS
    yield "First request, characters", request.characters
    yield "Last prompt's request, characters", turns[-1][1].characters


def main(rounds=3):
    print(f"{platform.platform()}, {os.cpu_count()} cores; each the median of {rounds}")
    missed = False
    for label, size in SIZES.items():
        figures = defaultdict(lambda: defaultdict(list))
        # In turns, so that a busy minute falls on all alike.
        for name, system in [*SYSTEMS.items()] * rounds:
            for what, value in measure(system, size):
                figures[what][name].append(value)
        heading = f"{label}: " + ", ".join(f"{n} {name}" for name, n in size.items())
        print(f"\n{heading:<52}" + "".join(f"{name:>15}" for name in SYSTEMS))
        for what, values in figures.items():
            row = {name: median(each) for name, each in values.items()}
            shown = (f"{row[n]:,.{int(row[n] < 100)}f}" if n in row else "-" for n in SYSTEMS)
            miss = what == PER_STEP and row["jupyter_agent"] > row["smolagents"]
            missed |= miss
            cells = "".join(f"{figure:>15}" for figure in shown)
            print(f"  {what:<50}{cells}{'  MISSED' * miss}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
