"""`--into` and `--returns`: a run's result in a variable."""
