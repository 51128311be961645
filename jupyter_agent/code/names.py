"""The names that a cell's code reads and binds."""

from .dataflow.cells import read_cells
from .dataflow.state import Facts


def globals_made_by(code: str) -> list[str]:
    return [name for name in _facts(code).names_bound if not name.startswith("_")]


def read_and_bound(code: str) -> tuple[set[str], set[str]]:
    """The names that `code` reads before it binds them, and those that it binds."""
    facts = _facts(code)
    return set(facts.names_read), set(facts.names_bound)


def _facts(code: str) -> Facts:
    return read_cells([{"cell_type": "code", "source": code}]).facts
