"""What lasts from one command to the next, and which of it is secret."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ...base import secrets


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

    #: The shell's own code that defines it.
    definition: str
    #: None for what has no single text: an array, a function, or a variable that was unset.
    value: str | None = None
    exported: bool = False
    origin: Origin = field(default=Origin(), compare=False)


@dataclass(frozen=True)
class State:
    #: Empty while the shell is where the kernel is.
    folder: str = ""
    #: The variables that differ from a new shell's. A function's name ends in "()".
    variables: Mapping[str, Variable] = field(default_factory=dict)

    def then(self, later: "State", origin: Origin) -> "State":
        """`later`, noting which of its variables come from the command `origin`."""
        old = self.variables
        variables = {
            name: old[name] if old.get(name) == new else replace(new, origin=origin)
            for name, new in later.variables.items()
        }
        return replace(later, variables=variables)


def is_secret(name: str, variable: Variable) -> bool:
    if "=" not in variable.definition:
        return False
    if variable.value is not None:
        return bool(secrets.secrets_in({name: variable.value}, are_settings=True))
    has_secret_name = secrets.is_secret_name(name) and not name.endswith("()")
    return has_secret_name or bool(secrets.find_secrets(variable.definition))


def secrets_of(state: State) -> Iterator[str]:
    for name, variable in state.variables.items():
        if variable.value and is_secret(name, variable):
            yield variable.value
