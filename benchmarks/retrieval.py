"""With 500 tools: the size of the first request, and how often it offers the right tool.

The requests are model-written and model-labelled. Only every second one was looked at while
the ranker was tuned. Run by `make bench`. The status is 1 if a target is missed.
"""

import json
import os
import sys
import time
from statistics import median

from jupyter_agent import DataAnalysisAgent

from support.model_server import ModelServer
from support.tool_requests import REQUESTS, TOOLS_SOURCE

TARGET_SHARE, TARGET_CHARACTERS = 0.95, 6000


def main():
    server = ModelServer()
    server.otherwise = "Done."
    os.environ.update(JUPYTER_AGENT_BASE_URL=server.url, JUPYTER_AGENT_MODEL="scripted")
    exec(TOOLS_SOURCE, {})
    agent, hits, times = DataAnalysisAgent(), [], []
    for name, request in REQUESTS:
        agent.reset()
        began = time.process_time()
        agent.run(request)
        times.append(time.process_time() - began)
        hits.append(name in server.offered())
    largest = max(len(json.dumps(request)) for request in server.requests)
    share = sum(hits) / len(hits)
    print(f"Largest first request: {largest:,} characters (target {TARGET_CHARACTERS:,})")
    print(
        f"Right tool offered: {sum(hits)} of {len(hits)}, {share:.1%} (target {TARGET_SHARE:.0%})"
    )
    print(f"Of those not looked at: {sum(hits[1::2])} of {len(hits[1::2])}")
    print(f"CPU for a request: {median(times) * 1000:.0f} ms")
    return share < TARGET_SHARE or largest >= TARGET_CHARACTERS


if __name__ == "__main__":
    sys.exit(main())
