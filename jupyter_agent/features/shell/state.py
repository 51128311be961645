"""What lasts from one command to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Origin:
    """The command that set a variable, and the folder that it ran in."""

    command: str = ""
    folder: str = ""
    #: Whether the command names a file of credentials.
    reads_credentials: bool = False


@dataclass(frozen=True)
class Variable:
    """A variable or a function."""

    #: The shell's own code for making it again.
    definition: str
    #: None for what has no single text: an array, a function, or a variable that was unset.
    value: str | None = None
    exported: bool = False
    origin: Origin = field(default=Origin(), compare=False)


@dataclass(frozen=True)
class State:
    #: Empty while the shell is where the kernel is.
    folder: str = ""
    #: Those that differ from a new shell's. A function's name ends in "()".
    variables: Mapping[str, Variable] = field(default_factory=dict)

    def then(self, later: "State", origin: Origin) -> "State":
        """`later`, noting which of its variables come from the command `origin`."""
        old = self.variables
        variables = {
            name: old[name] if old.get(name) == new else replace(new, origin=origin)
            for name, new in later.variables.items()
        }
        return replace(later, variables=variables)
