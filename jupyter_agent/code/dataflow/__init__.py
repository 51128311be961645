"""Which cells rest on which, found by reading their code. Nothing is run.

`statements` and `expressions` walk the cells from the top, over a `state` that stands for the
kernel; `calls`, `libraries`, `files` and `magics` say what code outside the notebook does to it.
`graph` answers questions about the result.
"""
