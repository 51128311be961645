"""What the tests share. Only the model and its hub are stand-ins, and both are on the wire."""
