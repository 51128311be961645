"""The ways in: the magics and their views, the command, the server and A2A."""
