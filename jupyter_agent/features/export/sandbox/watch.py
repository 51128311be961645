"""What the mirror can't contain: programs, connections, and writes that bypass it.

An audit hook asks before programs and connections, and notes the files that are read. On Linux,
Landlock refuses any write outside the mirror.
"""

from __future__ import annotations

import ctypes
import glob
import json
import os
import re
import site
import struct
import sys
import threading
from typing import Any

from .mirror import Mirror, is_within
from .redirect import WRITE_FLAGS

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH, _NO_NEW_PRIVILEGES = 1, 1, 38
# Writing to a file; removing and making each kind of entry; moving one between folders.
_WRITES = 0b11_1111_1111_0010
_TRUNCATE = 1 << 14

_PROGRAMS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "pty.spawn")
_CHANGES = ("os.remove", "os.rmdir", "os.rename", "os.truncate", "os.mkdir")
#: These modules start programs to learn about the machine, or to have more processes of Python.
_HARMLESS_STARTERS = re.compile(
    r"(platform|ctypes|uuid|multiprocessing|concurrent\.futures\.process|joblib|loky|threadpoolctl"
    r"|matplotlib|numpy\.testing|cpuinfo|rpy2\.situation|rpy2\.rinterface)\b"
)
_ONLY_LOOKS = re.compile(r"\s*(ls|cat|head|tail|wc|pwd|echo|du|grep|cut|uname|nproc)\b[^;&>`$(\n]*")
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/lib", "/System", "/Library")
_NOT_DATA = re.compile(r"\.(pyc?|so|pyi|ttf|otf|afm)$|/matplotlibrc|\.(dist|egg)-info/|-packages/")


def lock_writes(but: list[str]) -> None:
    """Uses Landlock, if the system has it. The lock also applies to child processes."""
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)

    def call(*values: int | bytes | None) -> int:
        return int(libc.syscall(*(ctypes.c_long(v) if isinstance(v, int) else v for v in values)))

    version = call(_CREATE_RULESET, None, 0, _ASK_VERSION)
    if version < 2:  # Version 1 would refuse every move between folders.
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


class Refused(BaseException):
    """Not an Exception, so that a library doesn't take it for a fault and try again."""


class Watch:
    def __init__(self, mirror: Mirror, question_prefix: str) -> None:
        self._mirror, self._question_prefix = mirror, question_prefix
        installed = [sys.prefix, sys.base_prefix, site.getusersitepackages(), *_SYSTEM]
        self._folder = folder = mirror.real(mirror.working_folder)
        self._installed = [place for place in installed if not is_within(folder, place)]
        self._asker = os.getpid(), threading.get_ident()  # No other thread or process can ask.
        self._approved: list[str] = []
        self.read: set[str] = set()
        self.refused = ""

    def begin_cell(self, approved: list[str]) -> None:
        self._approved, self.read, self.refused = approved, set(), ""

    def note_read(self, path: str) -> None:
        mirror = self._mirror
        if mirror.is_busy or mirror.is_free(path):
            return
        with mirror:
            real = mirror.real(path)
            # A hidden file holds settings or keys, whose checksum must not be published.
            is_hidden = _is_hidden(real, self._folder)
            is_installed = any(is_within(real, place) for place in self._installed)
            if is_hidden or is_installed or _NOT_DATA.search(real.replace(os.sep, "/")):
                return
            found = glob.glob(real) if "*" in real else [real]
            self.read.update(
                one for one in found if os.path.isfile(one) and not mirror.was_written(one)
            )

    def audit(self, event: str, values: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(values[0], (str, bytes, os.PathLike)):
            if values[2] & WRITE_FLAGS:
                self._protect(os.fsdecode(values[0]))
            else:
                self.note_read(os.fsdecode(values[0]))
        elif event in _CHANGES and not isinstance(values[0], int):
            for path in values[: 2 if event == "os.rename" else 1]:
                self._protect(os.fsdecode(path), entry_only=event != "os.truncate")
        elif event == "os.startfile":
            self._program(values[0])
        elif event in _PROGRAMS:
            self._program(values[{"os.system": 0, "pty.spawn": 0, "os.spawn": 2}.get(event, 1)])
        elif event == "socket.getaddrinfo" and values[0] and values[1]:
            self._ask("network", f"{os.fsdecode(values[0])}:{values[1]}")
        elif event in ("socket.connect", "socket.sendto") and not _is_harmless():
            address = values[1]
            is_pair = isinstance(address, tuple)
            self._ask("network", f"{address[0]}:{address[1]}" if is_pair else str(address))

    def _protect(self, path: str, *, entry_only: bool = False) -> None:
        """For a write that came by no wrapped function, and so can't be sent elsewhere."""
        mirror = self._mirror
        if mirror.is_busy or mirror.is_free(path):
            return
        if not is_within(os.path.abspath(path), mirror.root):
            raise PermissionError(f"Verifying doesn't write to {path}")
        if not mirror.was_written(mirror.real(path)):
            mirror.for_writing(path, entry_only=entry_only)

    def _program(self, command: Any) -> None:
        given = [command] if isinstance(command, (str, bytes, os.PathLike)) else list(command)
        words = [os.fsdecode(word) for word in given]
        is_shell = len(words) == 3 and words[0].endswith("sh") and words[1] == "-c"
        line = words[2] if is_shell else " ".join(words)
        if not only_looks(line) and not _is_harmless():
            self._ask("process", line)

    def checked_system(self, shell: Any) -> Any:
        """IPython runs `!command` in a child that it forks, from where nobody can be asked."""
        system = shell.system

        def run(command: str) -> Any:
            command = shell.var_expand(command, depth=1)
            self._program(command)
            approved, self._approved = self._approved, [*self._approved, "process"]
            expand, shell.var_expand = shell.var_expand, lambda text, **_: text  # Done above.
            try:
                return system(command)
            finally:
                self._approved, shell.var_expand = approved, expand

        return run

    def _ask(self, kind: str, target: str) -> None:
        if kind in self._approved:
            return
        effect = json.dumps({"kind": kind, "target": target})
        can_ask = (os.getpid(), threading.get_ident()) == self._asker and not self.refused
        if can_ask and input(self._question_prefix + effect) == "yes":
            # A connection goes on to addresses, and a program starts in more than one call.
            self._approved = [*self._approved, kind]
            return
        self.refused = self.refused or effect
        raise Refused(target)


def _is_hidden(path: str, folder: str) -> bool:
    """Whether a name starts with a dot, below what `path` has in common with `folder`."""
    try:
        shared = os.path.commonpath([path, folder])
    except ValueError:  # They are on different drives.
        shared = ""
    return f"{os.sep}." in path[len(shared) :]


def only_looks(command: str) -> bool:
    return all(map(_ONLY_LOOKS.fullmatch, command.strip().split("|")))


def _is_harmless() -> bool:
    """Judged by the first caller that isn't the plumbing for programs and sockets."""
    frame: Any = sys._getframe()
    plumbing = (__name__, "subprocess", "os", "socket")
    while frame.f_back and frame.f_globals.get("__name__") in plumbing:
        if frame.f_code.co_name.endswith("socketpair"):  # On Windows, asyncio connects to itself.
            return True
        frame = frame.f_back
    return bool(_HARMLESS_STARTERS.match(frame.f_globals.get("__name__", "")))
