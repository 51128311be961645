"""How a request's time and size grow with the notebook, the database and the project.

Run by `make bench-speed`. The status is 1 if a target is missed.
"""

import json
import sys
from statistics import median

import psutil
from nbformat.v4 import new_output
from overhead import FRAME, report, session

from support.replies import call, calls, chart, code

SMALL, LARGE = 20, 2000
ROUNDS, STEPS = 7, 4

WAREHOUSE = """\
import sqlite3
db = sqlite3.connect(":memory:")
for n in range(500):
    columns = "".join(f"c{c} INT, -- Measure {c} of site {n}.\\n" for c in range(20))
    db.execute(f"CREATE TABLE site_{n} ({columns} id INT PRIMARY KEY)")
db.execute("CREATE TABLE acc (cf INT -- 1 if the customer has churned.\\n)");"""
TOOLS = "from jupyter_agent import add_tool\n" + "".join(
    f"def tool_{n}(x: int):\n    'Tool {n}.'\nadd_tool(tool_{n})\n" for n in range(10)
)


def cpu_of(kernel):
    """In milliseconds. The counters tick every 10, so a figure is the mean of several requests."""
    process = psutil.Process(kernel.manager.provisioner.pid)
    return lambda: sum(process.cpu_times()[:2]) * 1000


def times(kernel, model, prompt="Go on."):
    """CPU time to a prompt's first request, and from each request to the next."""
    cpu, firsts, laters = cpu_of(kernel), [], []
    for _ in range(ROUNDS + 1):
        arrivals = []
        for line in [*(code(f"{step} + 1") for step in range(STEPS)), "Done."]:
            model.script(lambda _, line=line, at=arrivals: at.append(cpu()) or line)
        began = cpu()
        assert kernel.ask(prompt).ok
        firsts.append(arrivals[0] - began)
        laters.append((arrivals[-1] - arrivals[0]) / STEPS)
    return firsts[0], sum(firsts[1:]) / ROUNDS, median(laters[1:])


def notebooks():
    for level in ("full", "schema"):
        limits = None, None
        for size in (SMALL, LARGE):
            with session(privacy=level) as (kernel, model, _):
                kernel.run("%load_ext jupyter_agent")
                kernel.run(FRAME)
                for n in range(size):
                    cell = kernel.add(f"df.groupby('species').body_mass_g.mean() + {n}")
                    cell.outputs = [new_output("stream", text="Adelie 3700.66\n" * 10)]
                _, first, later = times(kernel, model)
            yield f"{size:,} cells, {level}: to a prompt's request, ms of CPU", first, limits[0]
            yield "  to the request after a step", later, limits[1]
            limits = 3 * first, 1.25 * later


def scratch():
    with session() as (kernel, model, _):
        kernel.run("%load_ext jupyter_agent")
        kernel.run(f"{FRAME}\n{TOOLS}")
        for n in range(5):
            loop = f"for name_{n}, group_{n} in df.groupby('species'):\n    pass"
            model.script(code(f"{loop}\npart_{n} = df.head({n + 50})\nsize_{n} = {n}"))
            model.script(chart(f"df.tail({n + 200})", "bar", x="species", y="body_mass_g"), "Done.")
            assert kernel.ask("Go on.").ok
        kernel.run("%agent reset")
        model.script("Hello.")
        kernel.ask("Hello.")
        text = model.sent().partition("Variables:")[2]
    yield "Characters about variables after 5 charts, with 10 tools", len(text), 2000


def warehouse():
    with session() as (kernel, model, _):
        kernel.run("%load_ext jupyter_agent")
        kernel.run(WAREHOUSE)
        cold, first, later = times(kernel, model, "How many customers have churned?")
        assert "db.acc.cf: 1 if" in model.sent(0)
        size = len(json.dumps(model.requests[0]))
    yield "500 commented tables: the first request, characters", size, 6000
    yield "  to the kernel's first request, ms of CPU", cold, None
    yield "  to a later prompt's request", first, 300
    yield "  to the request after a step", later, 100


def project():
    with session() as (kernel, model, folder):
        for n in range(50_000):
            (folder / f"logs/{n // 100}").mkdir(parents=True, exist_ok=True)
            (folder / f"logs/{n // 100}/{n}.txt").write_text("Nothing happened today.\n" * 20)
        (folder / "dictionary.md").write_text("cf is 1 if the customer has churned.")
        kernel.run("%load_ext jupyter_agent")
        _, first, _ = times(kernel, model)
        cpu = cpu_of(kernel)
        model.script(calls(call("project_search", query="churn")), "Found.")
        began = cpu()
        kernel.ask("What is churn?")
        searching = cpu() - began
        assert "dictionary.md, line 1" in model.results()[-1]
    yield "50,000 text files: to a prompt's request, ms of CPU", first, 300
    yield "  a prompt with a search", searching, 3000


if __name__ == "__main__":
    sys.exit(report(notebooks, scratch, warehouse, project))
