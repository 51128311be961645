"""The run view."""
