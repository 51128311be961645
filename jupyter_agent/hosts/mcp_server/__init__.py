"""`jupyter agent mcp`: a notebook as an MCP server, for an agent that the user runs elsewhere.

The kernel's end is `hosts/kernel/mcp_calls.py`.
"""
