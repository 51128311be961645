"""The view of a run, under its prompt."""
