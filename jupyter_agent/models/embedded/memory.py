"""How much memory an engine could have."""

from contextlib import suppress
from pathlib import Path

import psutil

# A container, as on JupyterHub, sees all of its host's memory and may use only this much.
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_memory() -> int:
    """Not the free memory: a running engine would count against its own model."""
    limits = [int(psutil.virtual_memory().total)]
    for path in CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # "max" means no limit.
            limits.append(int(Path(path).read_text()))
    return min(limits)
