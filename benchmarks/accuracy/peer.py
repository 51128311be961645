"""Puts a question to a peer, in a process of its own."""

import json
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from jupyter_agent.base.errors import AgentError

from ..peers.environments import HERE, pins_of, python_of, variables
from .endpoint import METER, Served, metered
from .questions import Question, digest
from .scoring import Outcome

PEERS = ("smolagents", "pandasai")
START_SECONDS = 120


def code_digest(peer: str) -> str:
    return digest(pins_of(peer).read_bytes() + (HERE / "answering.py").read_bytes())


def ask(
    peer: str, question: Question, folder: Path, keep: Path, model: Served, seconds: int
) -> Outcome:
    """The data is in `folder`, and `keep` gets all that the peer prints."""
    job, log, result = map(folder.with_name, ("job.json", "calls.jsonl", "result.json"))
    asked = {"prompt": question.prompt, "loading": question.loading, "seconds": seconds}
    where = {"url": model.url, "model": model.model, "meter": str(METER), "log": str(log)}
    job.write_text(json.dumps({"peer": peer, "is_small": model.is_small, **asked, **where}))
    command, printed = [python_of(peer), "-P", HERE / "answering.py", job], keep.with_suffix(".log")
    began = time.time()
    with printed.open("w") as output, suppress(subprocess.TimeoutExpired):
        subprocess.run(
            command,
            cwd=folder,
            env=variables(folder.parent, model.key),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            timeout=START_SECONDS + seconds,
        )
    if result.exists():
        said = json.loads(result.read_text())
        return replace(metered(log, said.pop("began"), said.pop("ended")), **said)
    if not log.exists():
        raise AgentError(f"{peer} did not start. {printed} says why.")
    return replace(metered(log, began, time.time()), warnings=["Its process died or hung."])
