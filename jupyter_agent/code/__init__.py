"""Reading and writing Python, SQL and R without running it, and which cell rests on which."""
