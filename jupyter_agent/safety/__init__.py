"""The guard, undo and privacy."""
