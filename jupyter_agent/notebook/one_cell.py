"""A whole run as the source of one cell, for front ends where we can't add cells."""

import ast
from dataclasses import dataclass

from ..agent.cells import commented, kept_source
from ..agent.events import StepFinished
from ..base.metadata import Output
from ..code.source import split_at


@dataclass(frozen=True)
class Step:
    code: str
    outputs: list[Output]
    end: StepFinished
    heading: str = ""


def one_cell_source(prompt: str, steps: list[Step], answer: str) -> str:
    """The answer is kept as a comment, because running the cell clears its outputs."""
    parts = [commented(prompt)]
    for step in steps:
        code = _joinable(step, last=step is steps[-1])
        parts.append(f"{commented(step.heading)}\n{code}" if step.heading else code)
    if answer:
        parts.append(commented(f"Answer: {answer}"))
    return "\n\n".join(parts)


def _joinable(step: Step, *, last: bool) -> str:
    """The step's code, adjusted where it relied on being a cell of its own."""
    if step.end.status == "error" and not step.end.is_inert:
        return commented(f"This step failed partway, with {step.end.error}\n{step.code}")
    code = kept_source(step.code, step.end)
    if code.startswith("%%"):
        first, _, body = code[2:].partition("\n")
        name, _, line = first.partition(" ")
        return f"get_ipython().run_cell_magic({name!r}, {line!r}, {body!r})"
    if last or step.end.status != "ok":
        return code
    if any(output["output_type"] == "execute_result" for output in step.outputs):
        code = _displaying_its_value(code)
    plain_texts = (output.get("data", {}).get("text/plain", "") for output in step.outputs)
    if ".show(" not in code and any(text.startswith("<Figure size") for text in plain_texts):
        code += "\nimport matplotlib.pyplot as plt\nplt.show()"  # Or the next step draws on it.
    return code


def _displaying_its_value(code: str) -> str:
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, IndexError):  # It has magics.
        return code
    before, value, after = split_at(code, last)
    return f"{before}display({value}){after}" if isinstance(last, ast.Expr) else code
