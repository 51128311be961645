"""Which shell a platform has."""

import shutil

from .bash import Bash
from .dialect import Dialect
from .powershell import PowerShell


def dialect_for(platform: str) -> Dialect:
    if platform == "win32":
        return PowerShell("pwsh" if shutil.which("pwsh") else "powershell")
    return Bash("bash")
