"""Help for models of under three billion parameters. Stronger models never meet it."""
