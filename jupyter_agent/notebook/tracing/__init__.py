"""Tracing each number of an answer to the output that it comes from.

`markdown` finds the answer's prose, and `claims` the numbers in it and the values that would
support each. `evidence` has the numbers that a step computed, without the `literals` that it only
printed. `matching` pairs claims with evidence, unless `agreement` finds that a number's labels
contradict the answer. `markdown` then writes the links, and `staleness` checks them again later.
"""

from .evidence import Evidence
from .markdown import unmarked
from .matching import Trace, trace
from .staleness import no_longer_shown

__all__ = ["Evidence", "Trace", "no_longer_shown", "trace", "unmarked"]
