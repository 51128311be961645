"""An outside agent in the model's place, over the Agent Client Protocol (ACP).

The agent gets our tools from an MCP server. Each call that it makes reaches our loop as a model's
reply, so its steps are guarded, checked and undone as any other model's are.
"""
