"""What a prompt's flags ask of one run, beyond the settings."""

from dataclasses import dataclass

MODES = ("analyze", "chat", "plan", "general")


@dataclass(frozen=True)
class Options:
    mode: str = MODES[0]
    critic: bool = False
    skill: str = ""
    into: str = ""
    returns: str = ""
