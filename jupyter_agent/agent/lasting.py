"""A deed on another machine or in another program, which undo can only name."""

from .deeds import Deed


class Lasting(Deed):
    def __init__(self, what: str) -> None:
        self.subject = what

    def take_back(self) -> bool:
        return False

    def outcome(self) -> str:
        return f"Not taken back: {self.subject}."
