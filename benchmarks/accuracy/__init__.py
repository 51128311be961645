"""How often answers are right, and at what cost. See docs/accuracy.md."""
