"""Unix sockets for the kernels that we start.

Jupyter picks free ports, and the kernel opens them a moment later. If another program takes one in
between, the kernel dies or never answers.
"""

import os
import sys
import tempfile
import uuid
from pathlib import Path

from jupyter_client.manager import KernelManager

# macOS allows a socket's path 103 bytes, and each channel adds its number.
_MAX_PATH_BYTES = 100


def prefer_unix_sockets(manager: KernelManager, folder: Path | None = None) -> None:
    """Only for a plain ipykernel: another may not know them, or may run in a container."""
    spec = manager.kernel_spec
    if sys.platform == "win32" or not spec or "kernel_provisioner" in spec.metadata:
        return
    path = Path(folder or tempfile.gettempdir(), f"ipc-{uuid.uuid4().hex[:12]}")
    is_plain = "ipykernel_launcher" in spec.argv and "python" in Path(spec.argv[0]).name
    if is_plain and len(os.fsencode(path)) <= _MAX_PATH_BYTES:
        manager.transport, manager.ip = "ipc", str(path)
