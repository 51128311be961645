"""Running a step in the user's IPython shell, and collecting what it shows."""
