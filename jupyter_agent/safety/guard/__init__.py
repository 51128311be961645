"""Finding what a step does outside the kernel's memory, before it does it."""

from .guard import Guard
from .watch import Refused, Watch

__all__ = ["Guard", "Refused", "Watch"]
