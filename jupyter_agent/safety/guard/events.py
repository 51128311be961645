"""Python's audit events as effects."""

import os
import socket
from collections.abc import Callable
from typing import Any

from ...agent.effects import Effect
from .places import Places, connecting, entry, reading, running

#: Our own event, for a library that is about to write a whole file from compiled code.
WRITE = "jupyter_agent.write"

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_TRUNC


def _name(path: Any, folder: int | None = None) -> str:
    """A path that is relative to an open folder is known only where /proc tells of it."""
    name = os.fsdecode(path)
    return name if folder is None or folder < 0 else os.path.join(f"/proc/self/fd/{folder}", name)


def _open(places: Places, path: Any, mode: Any, flags: int) -> list[Effect]:
    if isinstance(path, int):
        return []
    name = _name(path)
    if not flags & _WRITES and not flags & os.O_CREAT:
        is_plain = name.endswith(".pyc") or not (found := reading(name))
        return [] if is_plain or not os.path.isfile(name) else _unmade(places, found)
    if os.path.exists(name):
        if flags & os.O_EXCL or not flags & _WRITES or os.path.isdir(name):
            return []
    elif not flags & os.O_CREAT:
        return []
    return places.writing(os.path.realpath(name), replaces=bool(flags & os.O_TRUNC))


def _unmade(places: Places, effects: list[Effect]) -> list[Effect]:
    return [effect for effect in effects if not places.is_made(effect.target)]


def _remove(places: Places, path: Any, folder: int | None = None) -> list[Effect]:
    name = entry(_name(path, folder))
    return [Effect("delete", name)] if os.path.lexists(name) else []


def _rename(places: Places, source: Any, destination: Any, *folders: int) -> list[Effect]:
    gone = _remove(places, source, folders[0])
    return gone and gone + places.writing(entry(_name(destination, folders[1])))


def _make(places: Places, path: Any, folder: int | None = None) -> list[Effect]:
    name = entry(_name(path, folder))
    return [] if os.path.lexists(name) else places.writing(name)


def _truncate(places: Places, path: Any, length: int) -> list[Effect]:
    return _open(places, path, None, os.O_WRONLY)


def _sqlite(places: Places, path: Any) -> list[Effect]:
    name = _name(path)
    return [] if not name or name.startswith((":memory:", "file:")) else _make(places, name)


def _run(command: Any) -> list[Effect]:
    if isinstance(command, str | bytes | os.PathLike):
        return [running(os.fsdecode(command))]
    return [running([os.fsdecode(word) for word in command])]


def _send(places: Places, sender: Any, address: Any) -> list[Effect]:
    if isinstance(address, tuple):
        return [connecting(*address[:2])]
    return [Effect("network", os.fsdecode(address).replace("\0", "@"))] if address else []


def _connect(places: Places, sender: Any, address: Any) -> list[Effect]:
    # Connecting a datagram socket sends nothing. Libraries do it to learn their own address.
    return [] if sender.type == socket.SOCK_DGRAM else _send(places, sender, address)


def _resolve(places: Places, host: Any, port: Any, *rest: Any) -> list[Effect]:
    """Asking here, and not at the connection, lets the question name the host."""
    return [connecting(host, port)] if host and port and port != "0" else []


EVENTS: dict[str, Callable[..., list[Effect]]] = {
    "open": _open,
    WRITE: lambda places, path: places.writing(os.path.realpath(path)),
    "os.remove": _remove,
    "os.rmdir": _remove,
    "shutil.rmtree": _remove,
    "os.rename": _rename,
    "os.truncate": _truncate,
    "os.mkdir": lambda places, path, mode, folder: _make(places, path, folder),
    "os.symlink": lambda places, source, path, folder: _make(places, path, folder),
    "os.link": lambda places, source, path, _, folder: _make(places, path, folder),
    "sqlite3.connect": _sqlite,
    "subprocess.Popen": lambda places, program, command, *rest: _run(command),
    "os.system": lambda places, command: _run(command),
    "os.exec": lambda places, program, command, environment: _run(command),
    "os.posix_spawn": lambda places, program, command, environment: _run(command),
    "os.spawn": lambda places, mode, program, command, environment: _run(command),
    "os.startfile": lambda places, path, operation: _run(path),
    "os.fork": lambda places: [Effect("process")],
    "os.forkpty": lambda places: [Effect("process")],
    "socket.getaddrinfo": _resolve,
    "socket.connect": _connect,
    "socket.sendto": _send,
    "socket.sendmsg": _send,
}
