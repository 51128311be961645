"""Notebook files and outputs, the headless runner, and tracing an answer's numbers."""
