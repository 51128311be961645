"""Evidence that a small model's result is wrong."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .answers import Step
from .filters import absent_values

# These were chosen on the benchmarks' tuning questions. Longer code has more free choices, such as
# names, so its limit grows with it. Or all long code would get the warning.
LEAST_LIKELY_TOKENS = 5
LEAST_LOGPROB = -2.8
SHORT_CODE_TOKENS = 40

_EMPTY = re.compile(r"(?m)^Empty DataFrame|^Series\(\[\]|(^|: )(\[\]|\{\}|nan|NaN|NaT|None|<NA>)$")


def about(
    steps: Sequence[Step], logprobs: Sequence[float], variables: Mapping[str, Any]
) -> Iterator[str]:
    """`logprobs` are those of the model's last code, or empty if its server gives none."""
    printed = [step.printed for step in steps if step.printed and not step.is_load]
    if printed and all(map(_EMPTY.search, printed)):
        yield "The result is empty or missing. Check the code's filters and columns."
    for step in steps:
        for column, value in absent_values(step.code, variables):
            yield f"The code looks for {value!r} in the column {column!r}, and no row has that."
    limit = LEAST_LOGPROB * max(1, len(logprobs) / SHORT_CODE_TOKENS)
    if sum(sorted(logprobs)[:LEAST_LIKELY_TOKENS]) < limit:
        yield "The model was unsure of this code. Check that it computes what you asked for."
