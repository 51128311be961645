"""The guard's cost to a step, and to the user's own cells once its hook is installed.

Run by `make bench-speed`. The status is 1 if a target is missed.
"""

import sys
import time
import timeit
from statistics import median

from jupyter_agent.safety.guard import Guard

STEP = """\
df = pd.read_csv("sales.csv", parse_dates=["day"])
monthly = df.groupby([df.day.dt.month, "region"]).agg(total=("amount", "sum")).reset_index()
for region in ["north", "south"]:
    monthly[monthly.region == region].to_csv(f"{region}.csv")
print(monthly.sort_values("total").head())"""
TARGET_MS = 2


def audited_call_ns():
    """`id` is the cheapest call that raises an audit event, so it shows the hook at its worst."""
    return min(timeit.repeat("id(0)", timer=time.process_time, number=100_000, repeat=9)) * 10_000


def step_ms(guard):
    began = time.process_time()
    with guard.watch(STEP, {}, lambda effect: True, guard.foresee(STEP, {})):
        pass
    return (time.process_time() - began) * 1000


def main():
    guard, bare = Guard(), audited_call_ns()
    with guard.watch("", {}, lambda effect: True):
        watched = audited_call_ns()
    cost = median(step_ms(guard) for _ in range(200))
    print(
        f"id(): {bare:.0f} ns with no hook, {audited_call_ns():.0f} idle, {watched:.0f} in a step"
    )
    print(f"CPU for a step: {cost:.2f} ms (target {TARGET_MS})")
    return cost > TARGET_MS


if __name__ == "__main__":
    sys.exit(main())
