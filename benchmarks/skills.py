"""How often a request is matched with the right skill, and what skills add to a prompt's time.

Run by `make bench-speed`. The status is 1 if a target is missed.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from jupyter_agent.base.settings import load_settings
from jupyter_agent.features.skills.library import Library

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))
from support.skills import SHARED, write_skill  # noqa: E402

MANY = 200
MAX_FALSE_SHARE, MAX_MILLISECONDS = 0.05, 20


def matches(requests):
    matcher = Library().shelf(load_settings()).matcher
    return [getattr(matcher.best(request), "name", "") for request in requests]


def milliseconds():
    """For the first prompt, and for a later one."""
    library, settings, times = Library(), load_settings(), []
    for _ in range(21):
        began = time.perf_counter()
        library.shelf(settings).matcher.best("Which species has the highest mean body mass?")
        times.append((time.perf_counter() - began) * 1000)
    return times[0], median(times[1:])


def main(home):
    os.environ["JUPYTER_CONFIG_DIR"] = home
    print("The shipped skills: {:.0f} ms at first, then {:.1f} ms".format(*milliseconds()))
    unseen = json.loads((TESTS / "fixtures/skill_requests.json").read_text("utf-8"))["unseen"]
    ordinary = matches(unseen.pop(""))
    pairs = [(name, found) for name in unseen for found in matches(unseen[name])]
    right, none = sum(a == b for a, b in pairs), sum(not b for _, b in pairs)
    print(f"Of {len(pairs)} requests for a skill, {right} got it and {none} got none")
    print(f"Of {len(ordinary)} ordinary requests, {sum(map(bool, ordinary))} got one")
    if (path := SHARED / "dabench/da-dev-questions.jsonl").exists():
        questions = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        for level in ("easy", "medium", "hard"):
            found = matches(q["question"] for q in questions if q["level"] == level)
            print(f"Of {len(found)} {level} DABench questions, {sum(map(bool, found))} got one")
    for number in range(MANY):
        write_skill(Path(home, "jupyter_agent/skills"), f"skill-{number}", "Do it well.\n" * 200)
    first, later = milliseconds()
    print(f"With {MANY} more: {first:.0f} ms at first, then {later:.1f} ms")
    return sum(map(bool, ordinary)) > MAX_FALSE_SHARE * len(ordinary) or later > MAX_MILLISECONDS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(folder))
