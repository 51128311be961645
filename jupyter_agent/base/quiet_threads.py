"""Keeping the protocol libraries' logs out of the notebook, on the threads where we run them.

Those logs hold tracebacks, and addresses with keys. The user's own threads still log.
"""

import logging

QUIET_THREAD = "jupyter-agent-protocol"
_LIBRARIES = ("acp", "asyncio", "client", "httpx2", "mcp", "sse_starlette", "uvicorn")


def silence_quiet_threads() -> None:
    """Call it once the libraries are imported, since a logger's filter doesn't cover children."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in _LIBRARIES:
            logging.getLogger(name).addFilter(_is_on_another_thread)


def _is_on_another_thread(record: logging.LogRecord) -> bool:
    return record.threadName != QUIET_THREAD
