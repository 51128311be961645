"""Databases, by their tables, columns and keys. Each reader leaves the user's work as it was."""
