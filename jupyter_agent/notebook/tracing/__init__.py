"""Which output each number of an answer comes from.

`prose` finds the parts of the Markdown that are text, and `claims` the numbers in them.
`readings` turns a claim into the ranges of values that would bear it out. `evidence` has the
numbers that a step computed, without those that `literals` finds it merely printed. `matching`
brings the two together, unless `agreement` finds that a number's `labels` contradict the answer.
`marks` writes the result, and `staleness` checks it again later.
"""

from .evidence import Evidence
from .markdown import unmarked
from .matching import Trace, trace
from .staleness import no_longer_shown

__all__ = ["Evidence", "Trace", "no_longer_shown", "trace", "unmarked"]
