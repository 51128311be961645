"""How well invented numbers are told from real ones, and how fast.

Run by `make bench-speed`. The status is 1 if a target is missed. In the model-labelled pairs, a
real number is written {84.15} and an invented one {!42.7}; any other number is not a claim.
"""

import json
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import mean, median

from jupyter_agent.notebook.tracing import Evidence, trace

FIXTURE = Path(__file__).parents[1] / "tests" / "fixtures" / "tracing_pairs.json"
SETS = json.loads(FIXTURE.read_text(encoding="utf-8"))
LABEL = re.compile(r"\{(!?)([^{}]+)\}")


def evidence_of(steps):
    return [Evidence(f"c{n}", step["source"], step["output"]) for n, step in enumerate(steps)]


def score(labelled, prompt, evidence):
    """A mark anywhere but on an invented number is a false one."""
    claims = trace(LABEL.sub(r"\2", labelled), prompt, evidence).claims
    marks = {claim.span: claim.text for claim in claims if claim.cell is None}
    for label in LABEL.finditer(labelled):
        start = len(LABEL.sub(r"\2", labelled[: label.start()]))
        yield "invented" if label[1] else "real", label[2]
        if label[1]:
            hits = [span for span in marks if span[0] < start + len(label[2]) and span[1] > start]
            if not [marks.pop(span) for span in hits]:
                yield "missed", label[2]
    yield from (("false", text) for text in marks.values())


def rates(name, steps, whole_run=False):
    results = [
        result
        for step in steps
        for answer in step["answers"]
        for result in score(answer, step["prompt"], evidence_of(steps if whole_run else [step]))
    ]
    n = Counter(kind for kind, _ in results)
    missed, false = n["missed"] / n["invented"], n["false"] / n["real"]
    print(f"{name}: {sum(len(step['answers']) for step in steps)} pairs")
    print(f"  invented, marked: {n['invented'] - n['missed']} of {n['invented']}, {1 - missed:.1%}")
    print(f"  real, marked: {n['false']} of {n['real']}, {false:.1%}")
    if not whole_run:
        print("  wrong:", [result for result in results if result[0] in ("missed", "false")])
    return missed <= 0.02 and false < 0.02


def chance(steps):
    rng = random.Random(0)
    print("Numbers that go unmarked by chance, against 1, 5 and 20 outputs")
    for name, form, numbers in [
        ("1 to 9", "We found {} cases.", range(1, 10)),
        ("10 to 99", "We found {} cases.", range(10, 100)),
        ("1% to 99%", "It is {}%.", range(1, 100)),
        ("10.0 to 99.9", "It is {:.1f}.", [n / 10 for n in range(100, 1000, 7)]),
    ]:
        answer = "\n".join(map(form.format, numbers))
        shares = []
        for size in (1, 5, 20):
            runs = (trace(answer, "", evidence_of(rng.sample(steps, size))) for _ in range(100))
            shares.append(1 - mean(len(run.untraced) for run in runs) / len(numbers))
        print(f"  {name:<14}", *(f"{share:>7.1%}" for share in shares))


def speed():
    rng = random.Random(0)

    def table():
        rows = ([n, *(round(rng.uniform(0, 999), 4) for _ in range(5))] for n in range(400))
        return "\n".join("  ".join(map(str, row)) for row in rows)[:15_000]

    evidence = [Evidence(f"c{n}", "df.head(400)", table()) for n in range(20)]
    for name, numbers in [
        ("all in the first", evidence[0].text.split()[1:60:6]),
        ("all untraced", [f"{rng.uniform(2e3, 9e3):.2f}" for _ in range(10)]),
    ]:
        rounds = []
        for _ in range(7):
            began = time.process_time()
            trace(" and ".join(numbers), "", evidence).markdown()
            rounds.append((time.process_time() - began) * 1000)
        print(f"20 outputs of 15,000 characters, 10 numbers, {name}: {median(rounds):.0f} ms")


if __name__ == "__main__":
    both = [step for steps in SETS.values() for step in steps]
    for name, steps in SETS.items():
        rates(f"The {name} set", steps)
    met = rates("Both sets (targets: 98% and under 2%)", both)
    for name, steps in SETS.items():
        rates(f"The {name} set, against all 20 of its outputs", steps, whole_run=True)
    chance(both)
    speed()
    sys.exit(int(not met))
