"""The general agent's shell. See docs/general.md."""
