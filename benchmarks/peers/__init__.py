"""Other agents, each in an environment of its own. They never import jupyter_agent."""
