"""What runs inside IPython: the magics, nested execution and the front-end channel."""
