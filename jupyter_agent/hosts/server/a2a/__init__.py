"""Tasks from other agents, as runs. See docs/api.md.

`service` reads a JSON-RPC call and hands it to the SDK's request handler, which keeps the tasks
and calls `executor`. The executor starts a run in the context's kernel, and reports the run's
events as the task's.
"""
