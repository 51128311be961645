"""The general agent's shell. See docs/shell.md."""
