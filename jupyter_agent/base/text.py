"""Pieces of the lines that the user and the model read."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clipped(text: str, limit: int) -> str:
    """Its start, in at most `limit` characters."""
    return text if len(text) <= limit else text[: limit - 1] + "…"
