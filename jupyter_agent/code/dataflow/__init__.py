"""Which cells depend on which, found by reading their code. Nothing is run.

`cells` reads a notebook from the top, with `statements` and `expressions`, over a `state` that
stands for the kernel. `calls`, `libraries`, `storage` and `magics` say what code outside the
notebook does to that state. `graph`, `variables` and `prune` answer questions about the result.
"""
