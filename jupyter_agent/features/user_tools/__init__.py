"""The user's own functions as tools, whose calls are plain cells."""
