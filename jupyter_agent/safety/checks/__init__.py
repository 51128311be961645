"""Checks for the silent mistakes of an analysis, measured on the data as a step runs.

`instrument` rewrites a step's syntax tree so that `watch` sees each operation with its operands and
its result. No library is patched. The modules in `libraries` say what an operation means: a join,
an aggregation, a comparison. The other modules measure those on a `Table`, whichever library holds
it, and add what they find to the step's `Report`.
"""
