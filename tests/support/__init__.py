"""What the tests share. Only the model and its hub are stand-ins, and both are on the wire."""

from pathlib import Path

#: The top of the repository.
ROOT = Path(__file__).parents[2]
