"""Linux's Landlock: the system refuses this process, and those it starts, any other write."""

from __future__ import annotations

import ctypes
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH, _NO_NEW_PRIVILEGES = 1, 1, 38
# Writing to a file; removing and making each kind of entry; moving one between folders.
_WRITES = 0b11_1111_1111_0010
_TRUNCATE = 1 << 14


def lock_writes(but: list[str]) -> None:
    """Does nothing where the system can't."""
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)

    def call(*values: int | bytes | None) -> int:
        return int(libc.syscall(*(ctypes.c_long(v) if isinstance(v, int) else v for v in values)))

    version = call(_CREATE_RULESET, None, 0, _ASK_VERSION)
    if version < 2:  # The first would refuse every move between folders.
        return
    rights = _WRITES | (_TRUNCATE if version >= 3 else 0)
    rules = call(_CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    for folder in filter(os.path.isdir, but):
        descriptor = os.open(folder, os.O_PATH)
        call(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    call(_RESTRICT_SELF, rules, 0)
    os.close(rules)
