"""How often answers are right, and at what cost. See benchmarks/accuracy/README.md."""
