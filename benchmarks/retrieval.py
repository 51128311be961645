"""With 500 tools: the size of the first request, and how often it offers the right tool.

The requests are model-written and model-labelled. Only every second one was looked at while
the ranker was tuned. Run by `make bench-speed`. The status is 1 if a target is missed.
"""

import json
import os
import re
import sys
import time
from statistics import median

from jupyter_agent import DataAnalysisAgent

from support.model_server import ModelServer
from support.tool_requests import REQUESTS, TOOLS_SOURCE

TARGET_SHARE, TARGET_CHARACTERS = 0.95, 6000


def measure(server, wording, requests):
    """Returns whether the target is missed."""
    agent, sent, named, times = DataAnalysisAgent(), 0, 0, []
    for name, request in requests:
        agent.reset()
        began = time.process_time()
        agent.run(request)
        times.append(time.process_time() - began)
        sent += name in server.offered()
        named += name in re.findall(r"\w+", server.offered()["more_tools"]["description"])
    print(
        f"Of {len(requests)} requests {wording}, the right tool is offered for {sent} "
        f"({sent / len(requests):.0%}, target {TARGET_SHARE:.0%}), and named for {named} more. "
        f"CPU for one: {median(times) * 1000:.0f} ms"
    )
    return sent / len(requests) < TARGET_SHARE


def main():
    server = ModelServer()
    server.otherwise = "Done."
    os.environ.update(JUPYTER_AGENT_BASE_URL=server.url, JUPYTER_AGENT_MODEL="scripted")
    exec(TOOLS_SOURCE, {})
    misses = [measure(server, *one) for one in REQUESTS.items()]
    largest = max(len(json.dumps(request)) for request in server.requests)
    print(f"Largest first request: {largest:,} characters (target {TARGET_CHARACTERS:,})")
    return any(misses) or largest >= TARGET_CHARACTERS


if __name__ == "__main__":
    sys.exit(main())
