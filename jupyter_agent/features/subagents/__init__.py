"""Sub-agents: declared in files, chosen by the router or the model, and run in lockstep."""
