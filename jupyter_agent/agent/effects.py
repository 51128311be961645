"""What code does to the world outside the kernel's memory."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

EffectKind = Literal[
    "create",
    "overwrite",
    "delete",
    "outside",
    "credentials",
    "process",
    "install",
    "network",
    "sql",
]

_VERBS: dict[EffectKind, tuple[str, str]] = {
    "create": ("write the file {}", "write a new file"),
    "overwrite": ("overwrite {}", "write to a file that may exist"),
    "delete": ("delete {}", "delete files"),
    "outside": ("write to {}, outside the working folder", "write outside the working folder"),
    "credentials": ("read the credentials in {}", "read credentials"),
    "process": ("run the program {}", "run a program"),
    "install": ("install or remove packages: {}", "install or remove packages"),
    "network": ("connect to {}", "connect to the network"),
    "sql": ("change a database: {}", "change a database"),
}


@dataclass(frozen=True)
class Effect:
    """`target` is an absolute path, `host:port`, a command line or a statement; "" if unknown."""

    kind: EffectKind
    target: str = ""

    @property
    def lasts(self) -> bool:
        """Whether it leaves something behind that a rollback can't take back."""
        return self.kind not in ("credentials", "network")

    def __str__(self) -> str:
        known, unknown = _VERBS[self.kind]
        target = self.target
        with suppress(OSError):  # The working folder may be gone.
            target = target.removeprefix(os.path.join(os.getcwd(), "")) or target
        return known.format(target) if target else unknown
