"""Small helpers for the text of messages."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clipped(text: str, limit: int) -> str:
    """The start of the text, in at most `limit` characters."""
    return text if len(text) <= limit else text[: limit - 1] + "…"
