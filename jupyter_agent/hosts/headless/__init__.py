"""What `jupyter agent run` and `ask --notebook` do beyond running a notebook's cells."""
