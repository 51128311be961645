"""The tools that ship with the agent, one to a file."""
