"""The general agent's file editor. See docs/editor.md."""
