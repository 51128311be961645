"""Files whose lines end in a carriage return alone, as Excel on a Mac has long saved them.

Printed, such a file looks like a progress bar, of which the model would see only the last state.
"""

import os
from contextlib import suppress
from dataclasses import replace

from ..agent.tool import ToolResult
from .reading import files_in

SAMPLE_BYTES = 8192


def with_whole_lines(result: ToolResult, command: str, folder: str) -> ToolResult:
    names = [os.path.basename(path) for path in files_in(command, folder) if _has_only_cr(path)]
    if not names:
        return result
    text = result.text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
    remark = f"Lines end in \\r in {', '.join(names)}, so head, grep and wc see only one."
    return replace(result, text=f"{text}\n{remark}")


def _has_only_cr(path: str) -> bool:
    # What has no size may be the system's, such as a file in /proc whose reading waits.
    with suppress(OSError):
        if os.path.getsize(path):
            with open(path, "rb") as file:
                start = file.read(SAMPLE_BYTES)
            return start.count(b"\r") > 1 and b"\n" not in start and b"\0" not in start
    return False
