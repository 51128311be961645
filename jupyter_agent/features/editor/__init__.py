"""The general agent's file editor. See docs/general.md."""
