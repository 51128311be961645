"""Whether data would fit in memory."""

from contextlib import suppress
from pathlib import Path

# In a container, the machine's free memory is not ours to use.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes() -> int:
    import psutil

    free = psutil.virtual_memory().available
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            free = min(free, int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return free


def fits(count: float) -> bool:
    # Small files are tried however little is free, since the system can usually find that much.
    return count < 1_000_000 or count < free_bytes()
