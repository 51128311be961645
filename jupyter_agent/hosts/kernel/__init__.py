"""The magics, and the kernel's one conversation."""
