"""Tasks from other agents, as runs. See docs/api.md.

`service` reads a JSON-RPC call and hands it to the SDK's request handler, which keeps the tasks
and calls `executor`. That starts a run in the kernel that `contexts` gives, and a `job` reports
the run's events as the task's.
"""
