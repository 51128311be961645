"""Keeping the logs of our own work out of the notebook when the user lowers the root's level.

The user's code and ours call the same libraries, so a logger's name doesn't say whose a record is.
The stack does. A filter wouldn't do either: a logger's doesn't cover its children, and handlers
may be added at any time, even by a step.
"""

import inspect
import logging
import os
from functools import cache
from typing import Any

_PACKAGE = __name__.partition(".")[0]
# These wrap the functions that a step calls, so the work is still the step's.
_WRAPPERS = (f"{_PACKAGE}.base.patching", f"{_PACKAGE}.safety.guard", __name__)
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


@cache
def hide_our_logs() -> None:
    """Warnings still show, and so do the records of a logger that was given a level of its own."""
    make_record = logging.getLogRecordFactory()

    def make_quiet_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        is_detail = bool(record.levelno) and record.levelno < logging.WARNING
        if is_detail and _follows_root(record.name) and _is_our_work():
            record.levelno = logging.NOTSET - 1  # Below the level of every handler.
        return record

    logging.setLogRecordFactory(make_quiet_record)


def _follows_root(name: str) -> bool:
    logger = logging.getLogger(name)
    while logger.parent and not logger.level:
        logger = logger.parent
    return logger is logging.root


def _is_our_work() -> bool:
    """Whether the nearest caller that is no library is this package, rather than the user."""
    frame = inspect.currentframe()
    while frame:
        module, file = str(frame.f_globals.get("__name__")), frame.f_globals.get("__file__")
        if module.partition(".")[0] == _PACKAGE:
            if not module.startswith(_WRAPPERS):
                return True
        elif module == "__main__" or (file and not _is_library(str(file))):
            return False
        frame = frame.f_back
    return False


def _is_library(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) or "site-packages" in file or "dist-packages" in file
